#include "client/cli/common/job_summary.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace zipper::cli {

const char* GetJobStatusName(const JobReport& job) {
  if (!job.error.empty()) return "failed";
  return job.running ? "running" : "ok";
}

void AddJobProperties(Client& client, const std::string& table, absl::TimeZone zone,
                      Report& report) {
  size_t job_count = 0;
  for (const JobReport& job : client.ListJobs(table).value_or(std::vector<JobReport>())) {
    std::string line = absl::StrCat(job.kind, " ", job.name, ": ", GetJobStatusName(job), " at ",
                                    FormatValue(Type::kTimestamp, ToTimestampOrNull(job.at), zone));
    if (job.lag) absl::StrAppend(&line, ", lag ", *job.lag);
    if (!job.error.empty()) {
      absl::StrAppend(
          &line, ": ",
          absl::StrReplaceAll(job.error,
                              {{":\n  ", ": "}, {"\n    ", "; "}, {"\n  ", "; "}, {"\n", "; "}}));
    }
    report.AddProperty(absl::StrCat("job_", ++job_count), Type::kString, ToTextValue(line));
  }
}

}  // namespace zipper::cli
