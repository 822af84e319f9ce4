#include "client/consume/consumer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "client/consume/batch_loader.h"
#include "client/consume/topic_reader.h"
#include "client/sources/job_reporter.h"
#include "model/error.h"

namespace zipper::consume {
namespace {

constexpr absl::Duration kMinRetryDelay = absl::Milliseconds(100);
constexpr absl::Duration kMaxRetryDelay = absl::Seconds(5);
// A run that is to end fails after an outage of this length.
constexpr absl::Duration kMaxOutageUntilEnd = absl::Minutes(1);
constexpr absl::Duration kMetadataInterval = absl::Seconds(1);

bool IsTransientError(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error) ||
         absl::IsResourceExhausted(error) || absl::IsCancelled(error);
}

std::string MakeJobName(const ConsumeSpec& spec) {
  const std::string& source_table = spec.input.source_table;
  return absl::StrCat(spec.topic, source_table.empty() ? "" : "/", source_table);
}

class Consumer {
 public:
  Consumer(Client& client, const ConsumeSpec& spec, const std::atomic<bool>& stop,
           ConsumeTotals& totals)
      : client_(client), spec_(spec), stop_(stop), totals_(totals) {
    if (!spec.dry_run) {
      reporter_.emplace(client, spec.table, sources::JobKind::kConsume, MakeJobName(spec));
    }
  }

  absl::Status Run() {
    const absl::Status status = RunSessions();
    return reporter_ ? reporter_->ReportEnd(status, lag_) : status;
  }

 private:
  absl::Status RunSessions() {
    while (true) {
      const absl::Status status = RunSession();
      if (status.ok()) return absl::OkStatus();
      if (HasReason(status, Reason::kConcurrentChange)) {
        SleepUnlessStopped(kMinRetryDelay);
      } else {
        ZIPPER_RETURN_IF_ERROR(WaitForRetry(status));
      }
      if (stop_) return absl::OkStatus();
    }
  }

  // Returns `error` if it is not to be retried. At the start, its likely cause is a wrong option.
  absl::Status WaitForRetry(const absl::Status& error) {
    if (!IsTransientError(error) || !has_started_ || spec_.dry_run) return error;
    if (!outage_start_) {
      outage_start_ = absl::Now();
      spec_.print_notice(
          absl::StrCat("topic ", spec_.topic, ": retrying after an error: ", error.message()));
    }
    const absl::Duration outage = absl::Now() - *outage_start_;
    if (spec_.until_end && outage > kMaxOutageUntilEnd) return error;
    ReportProgress(error);
    SleepUnlessStopped(std::clamp(outage / 4, kMinRetryDelay, kMaxRetryDelay));
    return absl::OkStatus();
  }

  void SleepUnlessStopped(absl::Duration duration) const {
    for (const absl::Time end = absl::Now() + duration; !stop_ && absl::Now() < end;) {
      absl::SleepFor(kMinRetryDelay / 2);
    }
  }

  void ReportProgress(const absl::Status& outcome) {
    if (reporter_) reporter_->ReportProgress(outcome, lag_);
  }

  // Continues from the table's checkpoint. Nothing else survives a session, so any error, even a
  // commit with an unknown outcome, may be followed by a new one.
  absl::Status RunSession() {
    TableWriter table(client_, spec_, totals_);
    ZIPPER_ASSIGN_OR_RETURN(TopicPosition position, table.Open(spec_.create && !has_seen_table_));
    ZIPPER_ASSIGN_OR_RETURN(const auto reader, TopicReader::Open(spec_, position));
    std::unique_ptr<DeadLetterWriter> dead_letters;
    if (!spec_.dead_letter_topic.empty() && !spec_.dry_run) {
      ZIPPER_ASSIGN_OR_RETURN(dead_letters, DeadLetterWriter::Open(spec_));
    }
    has_started_ = true;
    lag_ = reader->GetLag();
    BatchLoader loader(spec_, table, position, dead_letters.get(), totals_);
    while (true) {
      const absl::StatusOr<bool> has_more = ConsumeBatch(*reader, table, loader);
      has_seen_table_ |= table.exists();
      lag_ = reader->GetLag();
      if (!has_more.ok() || !*has_more) return has_more.status();
      if (std::exchange(outage_start_, std::nullopt)) {
        spec_.print_notice(absl::StrCat("topic ", spec_.topic, ": resumed"));
      }
      ReportProgress(absl::OkStatus());
    }
  }

  // Returns false after the last batch.
  absl::StatusOr<bool> ConsumeBatch(TopicReader& reader, TableWriter& table, BatchLoader& loader) {
    ZIPPER_ASSIGN_OR_RETURN(std::vector<TopicMessage> messages, reader.ReadBatch(stop_));
    ZIPPER_RETURN_IF_ERROR(table.Refresh());
    ZIPPER_ASSIGN_OR_RETURN(const bool is_complete,
                            loader.LoadBatch(messages, reader.GetFetchOffsets(), stop_));
    const bool is_last = !is_complete || stop_ || (spec_.until_end && reader.IsAtEnd());
    ZIPPER_RETURN_IF_ERROR(loader.CommitPosition(is_last));
    if (is_last || spec_.until_end || absl::Now() < next_metadata_time_) return !is_last;
    next_metadata_time_ = absl::Now() + kMetadataInterval;
    ZIPPER_ASSIGN_OR_RETURN(const bool has_new_partitions, reader.HasPartitionCountChanged());
    if (!has_new_partitions) return true;
    return MakeError(Reason::kConcurrentChange, "the topic's partition count has changed");
  }

  Client& client_;
  const ConsumeSpec& spec_;
  const std::atomic<bool>& stop_;
  ConsumeTotals& totals_;
  std::optional<sources::JobReporter> reporter_;
  std::optional<uint64_t> lag_;
  std::optional<absl::Time> outage_start_;
  absl::Time next_metadata_time_ = absl::InfinitePast();
  bool has_started_ = false;
  bool has_seen_table_ = false;  // A table that is dropped or renamed is not created again.
};

}  // namespace

absl::Status ConsumeTopic(Client& client, const ConsumeSpec& spec, const std::atomic<bool>& stop,
                          ConsumeTotals& totals) {
  return Consumer(client, spec, stop, totals).Run();
}

}  // namespace zipper::consume
