#include "dovetail/analysis/check_ranks.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "analysis/channels.h"
#include "ir/containers.h"
#include "ir/status.h"

namespace dovetail {
namespace {

using internal::ChannelId;
using internal::Communication;
using internal::Count;
using internal::IdVector;
using internal::IllegalPlan;
using internal::Party;
using internal::PartyId;

// A message lists this many ranks of a group or a cycle, and counts the rest.
constexpr int kMaxListed = 8;

std::string ListRanks(const std::vector<int>& ranks) {
  std::string text;
  for (int i = 0; i < std::min(Count(ranks), kMaxListed); ++i) {
    text += fmt::format("{}{}", i == 0 ? "" : ", ", ranks[i]);
  }
  if (Count(ranks) > kMaxListed) text += fmt::format(" and {} more", Count(ranks) - kMaxListed);
  return '{' + text + '}';
}

bool BothStatedAndUnequal(const std::string& a, const std::string& b) {
  return !a.empty() && !b.empty() && a != b;
}

std::optional<std::string> Difference(const Collective& a, const Collective& b) {
  // A channel with a send has only its recv besides, which need not state a size.
  const bool pair = a.kind == CollectiveKind::kSend || a.kind == CollectiveKind::kRecv;
  if (!pair && a.kind != b.kind) return fmt::format("{} against {}", Name(a.kind), Name(b.kind));
  const bool may_differ =
      a.kind == CollectiveKind::kAllToAll || (pair && std::min(a.bytes, b.bytes) == Bytes());
  if (a.bytes != b.bytes && !may_differ) {
    return fmt::format("{} bytes against {}", a.bytes.count(), b.bytes.count());
  }
  if (BothStatedAndUnequal(a.dtype, b.dtype)) return fmt::format("{} against {}", a.dtype, b.dtype);
  if (BothStatedAndUnequal(a.reduce, b.reduce)) {
    return fmt::format("{} against {}", a.reduce, b.reduce);
  }
  return std::nullopt;
}

// Runs all ranks on the most pessimistic runtime: a rank goes past a transfer only once every rank
// of its channel has come to it.
class Rehearsal {
 public:
  explicit Rehearsal(const Communication& all)
      : parties_(all.parties),
        channels_(all.channels),
        next_(parties_.ids()),
        arrived_(channels_.ids()),
        completed_(channels_.ids()) {}

  // How many transfers were compared.
  absl::StatusOr<int64_t> Run() {
    for (PartyId party : parties_.ids()) Arrive(party);
    int64_t matched = 0;
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
    for (size_t i = 0; i < ready_.size(); ++i) {
      const ChannelId channel = ready_[i];
      const std::vector<PartyId>& met = channels_[channel].parties;
      for (PartyId party : met) DOVETAIL_RETURN_IF_ERROR(Compare(met[0], party));
      if (met.size() > 1) ++matched;
      arrived_[channel] = 0;
      ++completed_[channel];
      for (PartyId party : met) {
        ++next_[party];
        Arrive(party);
      }
    }
    for (PartyId party : parties_.ids()) {
      if (!Done(party)) return ExplainHang(party);
    }
    return matched;
  }

 private:
  bool Done(PartyId party) const { return next_[party] == Count(parties_[party].starts); }
  const Party::Start& Pending(PartyId party) const { return parties_[party].starts[next_[party]]; }
  const Collective& Member(PartyId party, size_t place = 0) const {
    return parties_[party].graph.collective(Pending(party).members[place]);
  }

  void Arrive(PartyId party) {
    if (Done(party)) return;
    const ChannelId channel = Pending(party).channel;
    if (++arrived_[channel] == Count(channels_[channel].parties)) ready_.push_back(channel);
  }

  absl::Status Compare(PartyId a, PartyId b) const {
    const absl::Span<const NodeId> ours = Pending(a).members;
    const absl::Span<const NodeId> theirs = Pending(b).members;
    for (size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
      if (parties_[a].identity[ours[i]] != parties_[b].identity[theirs[i]]) {
        return Mismatch(a, b, i, "the orders differ");
      }
      if (const auto cause = Difference(Member(a, i), Member(b, i))) {
        return Mismatch(a, b, i, *cause);
      }
    }
    if (ours.size() != theirs.size()) {
      return Mismatch(a, b, 0,
                      fmt::format("the buckets differ, with {} members against {}", ours.size(),
                                  theirs.size()));
    }
    const auto bucketing = [&](PartyId party) {
      return parties_[party].graph.group(Member(party).group).bucketing;
    };
    if (ours.size() == 1 || bucketing(a) == bucketing(b)) return absl::OkStatus();
    return Mismatch(a, b, 0, "one copies the bucket and the other coalesces it");
  }

  absl::Status Mismatch(PartyId a, PartyId b, size_t place, std::string_view cause) const {
    const ChannelId channel = Pending(a).channel;
    return IllegalPlan("transfer {} on ranks {} pairs \"{}\" of rank {} with \"{}\" of rank {}: {}",
                       completed_[channel] + 1, ListRanks(channels_[channel].ranks),
                       Member(a, place).name, parties_[a].rank, Member(b, place).name,
                       parties_[b].rank, cause);
  }

  // The lowest rank that a stuck one is waiting for.
  PartyId Latecomer(PartyId stuck) const {
    const ChannelId channel = Pending(stuck).channel;
    const std::vector<PartyId>& needed = channels_[channel].parties;
    return *std::find_if(needed.begin(), needed.end(), [&](PartyId party) {
      return Done(party) || Pending(party).channel != channel;
    });
  }

  bool WillJoin(PartyId party, ChannelId channel) const {
    const std::vector<Party::Start>& starts = parties_[party].starts;
    return std::any_of(starts.begin() + next_[party], starts.end(),
                       [&](const Party::Start& start) { return start.channel == channel; });
  }

  std::string Describe(PartyId stuck) const {
    return fmt::format("rank {} starts {} \"{}\" on ranks {}", parties_[stuck].rank,
                       Name(Member(stuck).kind), Member(stuck).name,
                       ListRanks(channels_[Pending(stuck).channel].ranks));
  }

  // Follows who waits for whom, to a rank that will never come or round a cycle.
  absl::Status ExplainHang(PartyId stuck) const {
    IdVector<PartyId, char> seen(parties_.ids());
    while (!std::exchange(seen[stuck], true)) {
      const PartyId late = Latecomer(stuck);
      if (!WillJoin(late, Pending(stuck).channel)) {
        return IllegalPlan("hang: {}, and rank {} has no {} for it", Describe(stuck),
                           parties_[late].rank, Name(Counterpart(Member(stuck).kind)));
      }
      stuck = late;
    }
    return IllegalPlan("hang: the ranks wait for each other in a cycle: {}", DescribeCycle(stuck));
  }

  std::string DescribeCycle(PartyId first) const {
    std::string text;
    int length = 0;
    for (PartyId party = first; length == 0 || party != first; party = Latecomer(party)) {
      if (++length > kMaxListed) continue;
      text += fmt::format("{}{} and needs rank {}", length == 1 ? "" : "; ", Describe(party),
                          parties_[Latecomer(party)].rank);
    }
    return length > kMaxListed ? fmt::format("{}; and {} more", text, length - kMaxListed) : text;
  }

  static CollectiveKind Counterpart(CollectiveKind kind) {
    if (kind == CollectiveKind::kSend) return CollectiveKind::kRecv;
    return kind == CollectiveKind::kRecv ? CollectiveKind::kSend : kind;
  }

  const IdVector<PartyId, Party>& parties_;
  const IdVector<ChannelId, internal::Channel>& channels_;
  IdVector<PartyId, int32_t> next_;  // Among its starts.
  IdVector<ChannelId, int32_t> arrived_;
  IdVector<ChannelId, int32_t> completed_;
  std::vector<ChannelId> ready_;  // Oldest first, so that the earliest fault is the one found.
};

}  // namespace

absl::StatusOr<RankAgreement> CheckRanks(absl::Span<const RankPlan> ranks) {
  DOVETAIL_ASSIGN_OR_RETURN(const Communication all, internal::FindChannels(ranks));
  DOVETAIL_ASSIGN_OR_RETURN(const int64_t matched, Rehearsal(all).Run());
  return RankAgreement{.matched_transfers = matched, .absent_ranks = all.absent_ranks};
}

}  // namespace dovetail
