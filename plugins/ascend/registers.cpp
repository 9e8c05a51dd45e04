// A temporary lives from the first line that names it to the last.
#include <map>
#include <set>

#include "tg/sdk/entry.hpp"
#include "vector_unit.hpp"

namespace tg::ascend {
namespace {

/// The line cut at each @: the odd pieces are temporaries.
std::vector<std::string> pieces_of(const std::string& line) {
  std::vector<std::string> pieces(1);
  for (const char letter : line) {
    if (letter == '@') {
      pieces.emplace_back();
    } else {
      pieces.back() += letter;
    }
  }
  return pieces;
}

/// From text that begins like "_f32, ".
int dtype_in(std::string_view rest) {
  int dtype = 0;
  while (!rest.substr(1).starts_with(sdk::dtype_name(dtype))) ++dtype;
  return dtype;
}

}  // namespace

int VectorUnit::assign_registers() {
  std::vector<std::vector<std::string>> lines;
  std::map<std::string, std::size_t> last_use;
  for (const std::string& line : sdk::split(code, '\n')) {
    const std::vector<std::string>& pieces = lines.emplace_back(pieces_of(line));
    for (std::size_t i = 1; i < pieces.size(); i += 2) last_use[pieces[i]] = lines.size();
  }
  std::vector<std::size_t> busy_until;
  std::map<std::string, std::size_t> register_of;
  std::set<std::pair<std::size_t, int>> views;
  std::string body;
  for (std::size_t number = 1; std::vector<std::string>& pieces : lines) {
    for (std::size_t i = 1; i < pieces.size(); i += 2) {
      const auto [entry, is_new] = register_of.emplace(pieces[i], 0);
      std::size_t& place = entry->second;
      while (is_new && place < busy_until.size() && busy_until[place] >= number) ++place;
      if (place == busy_until.size()) busy_until.emplace_back();
      busy_until[place] = last_use[pieces[i]];
      views.emplace(place, dtype_in(pieces[i + 1]));
      pieces[i] = fmt::format("r{}", place);
    }
    ++number;
    if (pieces[0].starts_with('#')) continue;
    for (const std::string& piece : pieces) body += piece;
    body += '\n';
  }
  code.clear();
  for (const auto& [place, dtype] : views) {
    add_line(code, "const auto r{}_{} = scratch.Get<{}>()[TILE * {}];", place,
             sdk::dtype_name(dtype), element_type(dtype),
             place * lane_bytes_ / sdk::byte_size(dtype));
  }
  code += body;
  return static_cast<int>(busy_until.size());
}

}  // namespace tg::ascend
