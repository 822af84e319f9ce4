#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/history.h"
#include "model/log_event.h"

namespace zipper {

// Decides how much of a key's stored history the fold of a load's statements needs. A reader passes
// it the active statements, latest first. Not thread-safe.
class HistoryDemand {
 public:
  // Starts the next key, whose incoming statements are at or after `from`.
  void Reset(Time from) {
    from_ = from;
    has_events_ = false;
    earliest_instant_ = INT64_MAX;
    lowest_rank_ = {};
    bounds_.clear();
  }
  // Adds the rank of an incoming statement that is no event. Its view must outlive the read.
  void AddRank(std::string_view rank) {
    if (!rank.empty() && (lowest_rank_.empty() || rank < lowest_rank_)) lowest_rank_ = rank;
  }
  // Adds an incoming event, whose views must outlive the read.
  void AddEvent(const LogEvent& event);

  void Visit(const Statement& statement) {
    if (!bounds_.empty() && IsLogEventRank(statement.rank)) VisitEvent(statement);
  }

  // The earliest time that the fold may change, given the statements visited so far.
  Time from() const { return from_; }
  // Whether the statements not yet visited cannot lower from(), if their times are earlier.
  bool IsFinal() const { return !has_events_ || AreBoundsFound(std::nullopt); }
  // Whether the fold needs no other statement of the time of `winner`, which is the next to visit,
  // and both the winner and the last statement of that time. IsFinal() then holds after its visit.
  bool NeedsOnlyWinner(const Statement& winner) const {
    if (winner.time > from_) return false;
    // A statement that applies beneath a patch is composed with the other statements of its time.
    if (winner.time == from_ && winner.is_patch() && !lowest_rank_.empty() &&
        (IsLogEventRank(winner.rank) || lowest_rank_ < winner.rank)) {
      return false;
    }
    if (!has_events_ && !IsLogEventRank(winner.rank)) {
      // Whether a ranked statement replaces an unranked one depends on the earlier ranks.
      return winner.time < from_ || !winner.rank.empty();
    }
    return NeedsOnlyWinnerAmongEvents(winner);
  }

 private:
  // The lowest incoming position in one log. Stored changes above it may move to a later start.
  struct LogBound {
    bool IsAbove(const LogEvent& event) const {
      return event.log == log && !event.position.empty() && event.position < position;
    }

    std::string_view log;
    std::string_view position;
    std::optional<Time> found_time;  // The latest start of a stored event below the bound.
  };

  void VisitEvent(const Statement& statement);
  // Whether each bound is found, or is above `event`.
  bool AreBoundsFound(const std::optional<LogEvent>& event) const;
  bool NeedsOnlyWinnerAmongEvents(const Statement& winner) const;

  Time from_;
  std::string_view lowest_rank_;  // Empty if no rank was added.
  bool has_events_ = false;
  // A stored event before this instant precedes each incoming event that has no bound.
  int64_t earliest_instant_ = INT64_MAX;
  std::vector<LogBound> bounds_;
};

}  // namespace zipper
