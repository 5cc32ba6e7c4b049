// An export is a jump, so that its type need not be spelt out again and the caller's return address survives.
#include "interpose/binding/hook_table.h"

#define DETSHIM_EXPORT(symbol, api, version, handler)                                  \
  asm(".pushsection .text\n.globl " #symbol "\n.type " #symbol ", @function\n" #symbol \
      ":\nendbr64\njmp *detshim_entry_" #symbol "(%rip)\n.size " #symbol ", .-" #symbol "\n.popsection");
DETSHIM_HOOKS(DETSHIM_EXPORT)
