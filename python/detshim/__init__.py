"""Makes GPU programs repeatable, and says where it cannot. Call enable() at the top of a script."""

from detshim._enable import enable
from detshim._library import Error, is_active
from detshim._report import NotDeterministicError, Report, Row, assert_deterministic, report

__all__ = ["Error", "NotDeterministicError", "Report", "Row", "assert_deterministic", "enable", "is_active", "report"]
