#include "render/text.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "fmt/format.h"
#include "nlohmann/json.hpp"

namespace dovetail::internal::rendering {
namespace {

constexpr std::string_view kReplacement = "\uFFFD";

bool IsPlain(char byte) { return byte >= ' ' && byte <= '~'; }
bool BeginsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

std::string ValidUtf8(std::string_view text) {
  using Json = nlohmann::json;
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

bool IsLegible(std::string_view character) {
  if (character.size() == 1) return IsPlain(character.front());
  return character >= "\u00A0" && character != "\uFFFE" && character != "\uFFFF";
}

// Removes the first character from valid UTF-8.
std::string_view TakeCharacter(std::string_view& text) {
  const size_t size = std::find_if(text.begin() + 1, text.end(), BeginsCharacter) - text.begin();
  const std::string_view character = text.substr(0, size);
  text.remove_prefix(size);
  return character;
}

}  // namespace

std::string Legible(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), IsPlain)) return std::string(text);
  const std::string valid = ValidUtf8(text);
  std::string legible;
  for (std::string_view rest = valid; !rest.empty();) {
    const std::string_view character = TakeCharacter(rest);
    legible += IsLegible(character) ? character : kReplacement;
  }
  return legible;
}

std::string Clipped(std::string_view text, size_t characters) {
  std::string legible = Legible(text);
  const size_t length = std::count_if(legible.begin(), legible.end(), BeginsCharacter);
  if (length <= characters) return legible;
  std::string clipped;
  std::string_view rest = legible;
  for (size_t i = 1; i < characters; ++i) clipped += TakeCharacter(rest);
  return clipped + "\u2026";
}

std::string EscapeXml(std::string_view text) {
  return absl::StrReplaceAll({text.data(), text.size()},
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string TransferName(const Graph& graph, const Transfer& transfer) {
  const std::string& first = graph.name(transfer.members.front().node);
  if (transfer.members.size() == 1) return first;
  return fmt::format("{} + {} more", first, transfer.members.size() - 1);
}

std::string StepName(const Graph& graph, const Program& program, const Step& step) {
  if (step.kind == StepKind::kPack) return "pack " + TransferName(graph, program.transfer(step));
  if (step.kind == StepKind::kStart) return "start " + TransferName(graph, program.transfer(step));
  if (step.kind == StepKind::kUnpack) {
    return "unpack " + TransferName(graph, program.transfer(step));
  }
  return graph.name(step.node);
}

}  // namespace dovetail::internal::rendering
