// The job lines of `zipper describe`.
#pragma once

#include <string>

#include "absl/time/time.h"
#include "client/cli/common/report.h"
#include "client/client.h"

namespace zipper::cli {

// Returns "ok", "running" or "failed".
const char* GetJobStatusName(const JobReport& job);

// Adds the properties job_1, job_2 and so on, one for each job of `table`, with times in `zone`.
// Adds none if the server cannot list jobs, as release 0.1.0 cannot.
void AddJobProperties(Client& client, const std::string& table, absl::TimeZone zone,
                      Report& report);

}  // namespace zipper::cli
