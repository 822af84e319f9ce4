#include "client/cli/common/partition_loader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "client/cli/common/write_results.h"
#include "client/formats/io/input_files.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

using DatedPartition = std::pair<Time, formats::HivePartition>;

// Returns the partitions under `paths` in date order, each with its date as a request's time.
absl::StatusOr<std::vector<DatedPartition>> ListDatedPartitions(
    const FileLoadOptions& options, const std::vector<std::string>& paths,
    const std::string& partition_column) {
  std::vector<DatedPartition> dated_partitions;
  for (const std::string& path : paths) {
    ZIPPER_ASSIGN_OR_RETURN(std::vector<formats::HivePartition> partitions,
                            formats::ListPartitions(path, partition_column));
    for (formats::HivePartition& partition : partitions) {
      ZIPPER_ASSIGN_OR_RETURN(
          partition.value,
          options.ParseRequestTime(formats::FormatPath(partition.path), partition.value));
      ZIPPER_ASSIGN_OR_RETURN(const Time time, options.rows.calendar.Parse(partition.value));
      dated_partitions.emplace_back(time, std::move(partition));
    }
  }
  std::ranges::stable_sort(dated_partitions, {}, &DatedPartition::first);
  const auto duplicate = std::ranges::adjacent_find(
      dated_partitions, {}, [](const auto& partition) { return partition.second.value; });
  if (duplicate != dated_partitions.end()) {
    return MakeError(Reason::kBadRequest, formats::FormatPath(duplicate->second.path), " and ",
                     formats::FormatPath(duplicate[1].second.path), " have the same date");
  }
  return dated_partitions;
}

LoadSpec MakePartitionSpec(LoadSpec spec, const std::string& partition_column,
                           const std::string& date) {
  spec.date = date;
  if (!spec.load_id.empty()) spec.load_id += '/';
  for (const NamedValue& scope_value : spec.scope) {
    absl::StrAppend(&spec.load_id, scope_value.column, "=", scope_value.value.value_or(""), "/");
  }
  absl::StrAppend(&spec.load_id, partition_column, "=", date);
  return spec;
}

}  // namespace

absl::Status LoadPartitions(Context& context, const FileLoadOptions& options,
                            const formats::ColumnMatcher& matcher,
                            const std::vector<std::string>& paths,
                            const std::string& partition_column, const LoadSpec& spec) {
  ZIPPER_ASSIGN_OR_RETURN(const std::vector<DatedPartition> partitions,
                          ListDatedPartitions(options, paths, partition_column));
  std::vector<Receipt> receipts;
  for (const auto& [time, partition] : partitions) {
    const std::string location = formats::FormatPath(partition.path);
    const absl::StatusOr<Receipt> receipt =
        LoadFiles(context, options, matcher, {partition.path},
                  MakePartitionSpec(spec, partition_column, partition.value));
    if (receipt.ok()) {
      receipts.push_back(*receipt);
    } else if (HasReason(receipt.status(), Reason::kLoadUndone)) {
      PrintMessage(absl::StrCat(location, " is skipped: ", receipt.status().message()));
    } else {
      if (!receipts.empty()) PrintReceipts(context, receipts).IgnoreError();
      return absl::StartsWith(receipt.status().message(), location)
                 ? receipt.status()
                 : AddErrorContext(location, receipt.status());
    }
  }
  return PrintReceipts(context, receipts);
}

}  // namespace zipper::cli
