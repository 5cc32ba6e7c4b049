#include "rewrite/ptx/ptx_text.h"

#include "base/declined.h"
#include "base/formatted.h"
#include "base/lasting.h"
#include "runtime/kernel_images.h"

namespace detshim::rewriter {

using namespace ptx;

const Module& injected() {
  struct Injected : Module {
    Injected() : Module(injected_code()[0].second) {}
  };
  return immortal<Injected>();
}

std::string edited(Text text, const Edits& edits) {
  std::string result;
  const char* at = text.data();
  for (const auto& [start, edit] : edits) {
    if (start < at) continue;
    result.append(at, start).append(edit.second);
    at = start + edit.first;
  }
  return result.append(at, text.end());
}

std::string copy_of(const Item& item) {
  Edits edits;
  const auto on_mark = [&edits](Text mark) {
    if (mark.starts_with(".loc")) edits[mark.data()] = {mark.size(), ""};
  };
  read_body(item.body.value_or(""), [](const Statement&) {}, on_mark);
  return edited(item.text, edits) + "\n";
}

std::string pasted(const std::string& function, const std::map<std::string, std::string>& parts) {
  const Item* item = injected().find("detshim_" + function);
  if (!item) throw Declined("it has an access of an unknown size");
  Edits edits;
  const auto on_statement = [&](const Statement& statement) {
    if (const auto part = parts.find(statement.name); part != parts.end())
      edits[statement.text.data()] = {statement.text.size(), part->second};
    if (statement.name == "ret")
      edits[statement.text.data() + statement.text.find("ret")] = {3, "bra $detshim_return"};
  };
  read_body(item->body.value(), on_statement, [](Text) {});
  return formatted("{{{}$detshim_return:\n}}\n", edited(item->body.value(), edits));
}

}  // namespace detshim::rewriter
