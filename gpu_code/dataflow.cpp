#include "gpu_code/dataflow.h"

namespace detshim {

Name Dataflow::new_name() {
  writers.emplace_back();
  readers.emplace_back();
  return static_cast<Name>(writers.size()) - 1;
}

void Dataflow::append(Instruction instruction) {
  const int index = static_cast<int>(instructions.size());
  for (const Name name : instruction.writes) writers[name].push_back(index);
  for (const Name name : instruction.reads) readers[name].push_back(index);
  instructions.push_back(std::move(instruction));
}

Flags Dataflow::spread(std::vector<Name> names, const Index& steps,
                       const std::function<Names(const Instruction&, Name)>& next) const {
  Flags found(steps.size());
  Flags taken(instructions.size());
  while (!names.empty()) {
    const Name name = names.back();
    names.pop_back();
    if (found[name]) continue;
    found[name] = true;
    for (const int step : steps[name]) {
      if (taken[step]) continue;
      const Names more = next(instructions[step], name);
      taken[step] = !more.empty();
      names.insert(names.end(), more.begin(), more.end());
    }
  }
  return found;
}

Flags Dataflow::computed_from(Names sources) const {
  return spread({sources.begin(), sources.end()}, readers,
                [](const Instruction& reader, Name) { return Names(reader.writes); });
}

Flags Dataflow::used_names() const {
  std::vector<Name> used;
  for (const Instruction& instruction : instructions) {
    if (instruction.has_effect) used.insert(used.end(), instruction.reads.begin(), instruction.reads.end());
  }
  return spread(std::move(used), writers,
                [](const Instruction& writer, Name) { return Names(writer.reads); });
}

}  // namespace detshim
