#include "formats/settings.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/formatted.h"
#include "formats/setting_values.h"

namespace detshim {
namespace {

template <class Kind, auto kField>
constexpr Setting setting_of(const char* variable, const char* flag, const char* setup_key, const char* page,
                             const char* help) {
  return {variable,
          flag,
          setup_key,
          page,
          help,
          Kind::kPlaceholder,
          Kind::kChoices,
          Kind::kRepeats,
          [](std::string_view text, const Environment& environment, Settings& settings) {
            Kind::expand_default(environment, settings.*kField);
            if (!text.empty()) Kind::parse(text, environment, settings.*kField);
          },
          [](const Settings& settings) { return Kind::text(settings.*kField); },
          [](const Settings& settings) { return Kind::absolute(settings.*kField); },
          [](const Settings& settings) -> std::optional<std::string> {
            if constexpr (requires { Kind::in_setup(settings.*kField); })
              return Kind::in_setup(settings.*kField);
            return Kind::text(settings.*kField);
          }};
}

#define DETSHIM_ROW(Type, field, initial, Kind, ...) setting_of<kind::Kind, &Settings::field>(__VA_ARGS__),
constexpr std::array kSettings{DETSHIM_SETTINGS(DETSHIM_ROW)};
#undef DETSHIM_ROW

// Ours too, though they are not settings. All but the first are the scripts'.
constexpr std::array kOtherNames{kInspectionVariable, "DETSHIM_BUILD",  "DETSHIM_PYTHON",
                                 "DETSHIM_PREBUILT",  "DETSHIM_WERROR", "DETSHIM_ARCHITECTURES"};

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t best =
          std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == b[i - 1] ? 0 : 1)});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

// Nothing for a name that is known.
std::optional<std::string> describe_unknown(std::string_view name) {
  std::vector<std::string_view> known(kSettings.size());
  std::ranges::transform(kSettings, known.begin(), &Setting::variable);
  known.insert(known.end(), kOtherNames.begin(), kOtherNames.end());
  if (std::ranges::count(known, name) > 0) return std::nullopt;
  const auto distance = [lower = plain(name)](std::string_view one) {
    return edit_distance(lower, plain(one));
  };
  const std::string_view likely = std::ranges::min(known, {}, distance);
  return formatted("{} is not a setting{}", name,
                   distance(likely) <= 3 ? formatted("; did you mean {}?", likely) : "");
}

// Whether `selector` is `id` or one of its dotted prefixes: "tf.bias_grad" selects "tf.bias_grad.nhwc".
bool selects(std::string_view selector, std::string_view id) {
  return id.starts_with(selector) && (id.size() == selector.size() || id[selector.size()] == '.');
}

}  // namespace

std::span<const Setting> all_settings() { return kSettings; }

bool Settings::disables(std::string_view id) const {
  return std::ranges::any_of(disabled, [id](const std::string& selector) { return selects(selector, id); });
}

std::vector<std::string> Settings::unknown_among(std::vector<std::string_view> ids) const {
  ids.insert(ids.end(), kBuiltInRemedies.begin(), kBuiltInRemedies.end());
  std::vector<std::string> unknown;
  for (const std::string& selector : disabled) {
    if (std::ranges::none_of(ids, [&selector](std::string_view id) { return selects(selector, id); }))
      unknown.push_back(formatted("DETSHIM_DISABLE: no id is or starts with '{}'", selector));
  }
  return unknown;
}

Environment variables_in(const char* const* environment) {
  Environment variables;
  for (; environment && *environment; ++environment) {
    const std::string_view entry = *environment;
    if (const std::size_t sign = entry.find('='); sign != std::string_view::npos)
      variables.emplace(entry.substr(0, sign), entry.substr(sign + 1));
  }
  return variables;
}

Settings read_settings(const char* const* environment, Environment options) {
  Settings result;
  Environment values = std::move(options);
  values.merge(variables_in(environment));
  for (const auto& [name, value] : values) {
    if (!plain(name).starts_with("detshim")) continue;
    if (auto warning = describe_unknown(name)) result.unknown_names.push_back(std::move(*warning));
  }
  for (const Setting& setting : kSettings) {
    const std::string& value = values[setting.variable];
    try {
      setting.read(trimmed(value), values, result);
    } catch (const std::invalid_argument& error) {
      result.errors.push_back(formatted("{}={} {}", setting.variable, value, error.what()));
      result.refused.insert(setting.variable);
    }
  }
  result.inspection = Inspection::from_text(values[kInspectionVariable]);
  return result;
}

}  // namespace detshim
