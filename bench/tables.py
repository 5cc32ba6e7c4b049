"""The benchmark's tables: their columns and notes, and the one renderer for the terminal and the page."""

import math
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

# A name and figures. A list has a figure for each process, and a text says why there is no figure.
Row = dict[str, Any]
Columns = dict[str, Callable[[Row], str]]


def mean(value: float | list[float]) -> float:
    return statistics.mean(value) if isinstance(value, list) else value


def ratio(row: Row, key: str = "detshim", base: str = "baseline") -> float:
    return mean(row[key]) / mean(row[base])


def figure(key: str, digits: int = 1) -> Callable[[Row], str]:
    return lambda row: value if isinstance(value := row.get(key, ""), str) else f"{mean(value):.{digits}f}"


def span(key: str) -> Callable[[Row], str]:
    return lambda row: f"{mean(row[key]):.0f} ({min(row[key]):.0f} to {max(row[key]):.0f})"


def quotient(key: str = "detshim", base: str = "baseline", digits: int = 2) -> Callable[[Row], str]:
    """With the standard error that the differences between processes give it, where there are several."""

    def cell(row: Row) -> str:
        if any(isinstance(row.get(each, ""), str) for each in (key, base)):
            return ""
        value, pair = ratio(row, key, base), (row[key], row[base])
        if not all(isinstance(each, list) and len(each) > 1 for each in pair):
            return f"{value:.{digits}f}"
        error = math.hypot(*(statistics.stdev(each) / mean(each) / len(each) ** 0.5 for each in pair))
        return f"{value:.{digits}f} ± {value * error:.{digits}f}"

    return cell


class Table(NamedTuple):
    title: str
    subject: str  # the heading over the rows' names
    columns: Columns
    note: str = ""  # may name, in braces, what was recorded with the rows
    method: str = ""
    why_slow: str = ""
    headlines: tuple[tuple[str, str], ...] = (("", "detshim"),)  # what follows the title, and the key of its figure
    remarks: tuple[tuple[str, str], ...] = ()  # a row's name, and what the note gains if that row is there

    def header(self) -> str:
        return f"| {' | '.join([self.subject, *self.columns])} |\n|---|{'--:|' * len(self.columns)}"

    def line(self, row: Row) -> str:
        return f"| {' | '.join([row['name'], *(cell(row) for cell in self.columns.values())])} |"

    def fitted_to(self, rows: list[Row]) -> "Table":
        """Says nothing of what these rows lack."""
        columns = {heading: cell for heading, cell in self.columns.items() if any(map(cell, rows))}
        remarks = [text for name, text in self.remarks if any(row["name"] == name for row in rows)]
        return self._replace(columns=columns, note=" ".join([self.note, *remarks]))


def ops(title: str, note: str = "", why_slow: str = "") -> Table:
    columns = {
        "bandwidth bound": figure("bound"),
        "baseline": figure("baseline"),
        "deterministic mode": figure("deterministic"),
        "detshim": figure("detshim"),
        "detshim / baseline": quotient(),
    }
    method = """An op's time is GPU time: the sum of CUPTI's durations for its kernels, copies and fills, plus 1 µs for
        each, so that extra launches are paid for. It is the median of 15 calls. The inputs are reused, so small ones
        stay in the cache. The baseline, the framework's deterministic mode and detshim are separate processes, timed
        one at a time. The bandwidth bound is the op's input and output bytes over the measured memory bandwidth."""
    return Table(title, "op, µs", columns, "{framework}, at {tb_per_second:.1f} TB/s. " + note, method, why_slow)


WALL_TIME = """Wall time is the mean over the processes of each one's median timing round, and ± is the standard error
    between processes. In a round, each process in order runs one untimed step and then about 50 ms of steps, at least
    two. A step's GPU time is summed as an op's, for the median of 5 steps, after all wall times. Hosts differ twofold
    in the time of a step, so compare ratios and not times."""


def steps(title: str, note: str) -> Table:
    columns = {
        "wall time: baseline": span("baseline"),
        "detshim": span("detshim"),
        "detshim / baseline": quotient(digits=3),
        "GPU time: baseline": figure("baseline_gpu", 0),
        "GPU time: detshim": figure("detshim_gpu", 0),
        "ratio": quotient("detshim_gpu", "baseline_gpu", 3),
    }
    note = "{framework}. Processes for each configuration: {processes}, with their range in brackets. " + note
    why_slow = "The hooks add to the host's work, and so does each launch beyond the original's."
    return Table(title, "step, µs", columns, note, WALL_TIME, why_slow)


ATTENTION = ops(
    "Attention",
    """Each row is a forward and a backward pass in bfloat16, and a shape is batch x heads x length x head size. No
        backend is forced, so the baseline is what PyTorch picks. Packed sequences go through `varlen_attn`.""",
)._replace(
    columns={
        "baseline": figure("baseline", 0),
        "deterministic mode": figure("deterministic", 0),
        "detshim": figure("detshim", 0),
        "detshim / baseline": quotient(),
        "detshim / deterministic mode": quotient(base="deterministic"),
    }
)
TABLES = {
    "tensorflow-sums": ops(
        "TensorFlow's sums and cross-entropy",
        """Skewed ids follow Zipf's law with exponent 1.2. In the `tf.nn` cross-entropy gradient, the deterministic mode
        runs another formula, and most of detshim's time is in kernels that it leaves alone.""",
        """With narrow rows and evenly spread ids, the output stays in the L2 cache. Atomics hardly collide there, and
        any fixed order costs extra passes.""",
    ),
    "tensorflow-others": ops(
        "TensorFlow's other ops",
        """The last three are rewritten. For scatters, the deterministic mode's time leaves out the work that it moves
        to the CPU.""",
    ),
    "convolutions": ops("Convolutions"),
    "pytorch": ops(
        "PyTorch's ops", "For `roi_align` the deterministic mode compiles a Python version, which takes minutes."
    ),
    "pytorch-newest": ops("The same ops on the newest PyTorch"),
    "forced-attention": ops(
        "Attention with a forced backend",
        """Every column forces the backend that the row names, with no mask and no dropout: flash attention in bfloat16,
        and memory-efficient attention in float32. So the baseline is [not PyTorch's default](#attention).""",
    ),
    "attention": ATTENTION,
    "attention-newest": ATTENTION._replace(
        title="Attention on the newest PyTorch", note="{framework}, with the forms above."
    ),
    "decoding": ops(
        "Attention with one query",
        "Each row is a forward pass in bfloat16, as in generation, and a shape is batch x heads x keys x head size.",
    ),
    "assignments": ops(
        "Assignments",
        "Indices are distinct, except into 20k. Rows are bfloat16, and single values float32.",
        "Finding out that no index repeats takes a second pass, which for single values is nearly as much work.",
    ),
    "tuners": Table(
        "Tuned kernels",
        "GPU time of a step, µs",
        {
            "baseline": figure("baseline", 0),
            "by rule": figure("detshim", 0),
            "locked": figure("locked", 0),
            "by rule / baseline": quotient("detshim", digits=3),
            "locked / baseline": quotient("locked", digits=3),
        },
        """{framework}. The models are in `bench/tuned_models.py`. The baseline's tuners time their candidates, by rule
        is [detshim's default](tuning.md), and locked replays what `detshim tune` recorded.""",
        """A tuned model's GPU time is summed as an op's, and is the mean of three medians of 5 steps. Each figure is
        one process. They compile side by side and take turns to time, for 10 ms a candidate where Triton would take
        100, and for 20 launches where Inductor would take 100.""",
        headlines=(),
    ),
    "rewritten": Table(
        "Rewritten kernels",
        "kernel, µs",
        {
            "baseline": figure("baseline"),
            "detshim": figure("detshim"),
            "detshim / baseline": quotient(),
            "in one allocation": figure("one_allocation"),
            "patched / baseline": quotient("patched"),
            "patched in one allocation / baseline": quotient("patched_in_one"),
        },
        """These are the kernels of `tests/support/atomic_kernels.cu`. Unless a row says how many values a thread
        has, the kernel loops over a fixed grid. In one allocation, as under a framework's allocator, the kernel
        [tests its addresses](rewriter.md#speed). A patched kernel [has no PTX](rewriter.md#kernels-without-ptx).
        Rows with skewed ids or two million values vary by 15% to 25% between
        processes.""",
        """A rewritten kernel's time is the median of seven runs of ten launches between CUDA events. Its baseline is
        the same kernel built without PTX.""",
        """An exact add moves twice the bytes of a float atomic, and needs the old value back. That sets the cost of
        every kernel that lacks [the fastest variant](rewriter.md#speed).""",
    ),
    "small-scatters": Table(
        "Small rewritten scatters",
        "a launch, µs",
        {"baseline": figure("baseline"), "detshim": figure("detshim"), "detshim / baseline": quotient()},
        "A graph has 32 launches in a row, and one thread feeds all streams. Each launch has its own output.",
        """A small scatter's time is wall time: the median of 15 runs of 640 launches. Its baseline is another
        process.""",
        "A rewritten kernel needs a second launch, which rounds its sums.",
    ),
    "tensorflow-steps": steps(
        "TensorFlow's training steps",
        """The example is `examples/train.py --no-xla`, and the models are in `bench/models.py`. They run on
        TensorFlow's own kernels and are bound by the host.""",
    ),
    "pytorch-steps": steps(
        "PyTorch's training steps",
        """The models are in `bench/torch_models.py`. The learning rate is 0, so that every process has the same shapes.
        In the rows that say learning it is 1e-4, and Mask R-CNN's shapes change from step to step, so cuDNN keeps
        making plans. Each baseline process then takes another course, which widens the error.""",
    ),
    "language-models": steps(
        "Language models",
        """The models are in `bench/language_models.py`, and train with Adam at a learning rate of 0. The Llama has 1.1
        billion parameters and takes 4,096 tokens, of which the mask hides a quarter. LoRA has rank 16 on every linear
        layer. The mixture is a Mixtral of 1.0 billion parameters that sends each of 2 x 4,096 tokens to 4 of 16
        experts. GPT-2 has 12 layers and takes 16 x 1,024 tokens. Pairs of processes take turns to hold a model.""",
    )._replace(why_slow=""),
    "xla": Table(
        "XLA",
        "wall time, µs",
        {
            "baseline": figure("baseline", 0),
            "default": figure("detshim", 0),
            "flag": figure("flag", 0),
            "default / baseline": quotient(digits=3),
            "flag / baseline": quotient("flag"),
        },
        """{framework}. The flag is [`DETSHIM_XLA=flag`](rewriter.md#xla). Processes for the baseline and the default:
        {processes} each. The flag has one.""",
        WALL_TIME,
        "Exact sums cost more than the atomics that they replace.",
        ((", by default", "detshim"),),
        (
            ("JAX step", "The JAX step is a graph network of width 128 with 500,000 edges."),
            ("Flax step", "The Flax step is a transformer with 4 layers of width 512, on 8 x 512 tokens in float32."),
            ("Keras step", "The Keras step is a default `fit` step of a model that is nearly all embedding."),
        ),
    ),
    "launches": Table(
        "Launches",
        "a launch that needs nothing, ns",
        {"without the hook": figure("baseline", 0), "added": figure("added", 0)},
        method="""A hook's cost is the median difference between 100 launches through it and 100 past it, over 3,001
        timing rounds. It differs between hosts.""",
        headlines=(),
    ),
    "process-start": Table(
        "Processes without CUDA",
        "process, ms",
        {"added": figure("added", 2)},
        method="The cost to a process without CUDA is the median difference in its time over 1,001 timing rounds.",
        headlines=(),
    ),
    "start-up": Table(
        "Start-up",
        "the example's first step, s",
        {"whole process": figure("total"), "detshim's share": figure("own", 2)},
        "{framework}.",
        """detshim's share of start-up is the one-time work that `DETSHIM_LOG=debug` logs, while `examples/train.py`
        starts, makes one step and exits.""",
        headlines=(),
    ),
    "inspection": Table(
        "Check and hunt",
        "each run, s",
        {"plain": figure("baseline"), "inspected": figure("detshim"), "inspected / plain": quotient()},
        "{framework}. The jobs are in `bench/inspected.py`. ResNet-50 takes 64 images a step.",
        "`detshim check` and `detshim hunt` are timed whole, start-up included.",
        headlines=(),
    ),
    "scan": Table(
        "Scanning",
        "library",
        {"size, MB": figure("size", 0), "time, s": figure("seconds"), "heap, MB": figure("heap", 0)},
        "`detshim scan` on {cores} cores, of the code that this GPU would run.",
        """A scan's time is the median of three runs. Its heap is their peak of anonymous resident memory, sampled every
        5 ms.""",
        headlines=(),
    ),
}
