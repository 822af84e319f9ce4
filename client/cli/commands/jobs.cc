// zipper jobs: lists the latest outcomes of a table's jobs, or retires one.
#include "client/cli/commands/commands.h"
#include "client/cli/common/job_summary.h"
#include "client/cli/common/report.h"
#include "model/error.h"

namespace zipper::cli {
namespace {

class JobsCommand {
 public:
  CLI::App& AddParser(CLI::App& app) {
    CLI::App& parser = AddSubcommand(
        app,
        {.name = "jobs",
         .summary = "List the last outcome of each sync, consumer and publisher of a table",
         .details = "The table need not exist. Retire a job that will not run again, to end "
                    "its alerts; its next report would bring it back.",
         .examples = {"zipper jobs users", "zipper jobs users --retire consume --name users"}});
    AddTableArgument(parser, table_name_);
    CLI::Option* retire = AddOption(parser, "--retire KIND", &kind_, "Retire the jobs of this kind")
                              ->check(MakeChoiceValidator({"sync", "consume", "publish"}));
    AddOption(parser, "--name NAME", &name_, "Retire only the job with this name")->needs(retire);
    AddOption(parser, "--dry-run", &dry_run_, "Print the jobs to retire and write nothing")
        ->needs(retire);
    return parser;
  }

  absl::Status Run(Context& context) {
    ZIPPER_ASSIGN_OR_RETURN(std::vector<JobReport> jobs, context.client().ListJobs(table_name_));
    if (kind_.empty()) return PrintJobs(context, jobs);
    std::erase_if(jobs, [&](const JobReport& job) {
      return job.kind != kind_ || (name_ && job.name != *name_);
    });
    if (jobs.empty()) {
      // In a cluster, only a former owner of the table may have the job's report.
      PrintMessage(absl::StrCat("Table ", table_name_, " lists no such job."));
      context.SetNegativeResult();
      if (name_) jobs.push_back({.kind = kind_, .name = *name_});
    }
    for (JobReport& job : jobs) {
      job.retired = true;
      if (!dry_run_) ZIPPER_RETURN_IF_ERROR(context.client().ReportJob(table_name_, job));
      PrintMessage(absl::StrCat(dry_run_ ? "Would retire " : "Retired ", job.kind, " ", job.name));
    }
    return absl::OkStatus();
  }

 private:
  static absl::Status PrintJobs(const Context& context, const std::vector<JobReport>& jobs) {
    Report report({{"kind"},
                   {"name"},
                   {"status"},
                   {"reported_at", Type::kTimestamp},
                   {"last_success_at", Type::kTimestamp},
                   {"lag", Type::kInt},
                   {"error"}});
    for (const JobReport& job : jobs) {
      report.AddRow({ToTextValue(job.kind), ToTextValue(job.name),
                     ToTextValue(GetJobStatusName(job)), ToTimestampOrNull(job.at),
                     ToTimestampOrNull(job.last_success_at),
                     job.lag ? ToIntValue(*job.lag) : Value::Null(), ToTextOrNull(job.error)});
    }
    return report.Print(context);
  }

  std::string table_name_;
  std::string kind_;
  std::optional<std::string> name_;
  bool dry_run_ = false;
};

}  // namespace

Command AddJobsCommand(CLI::App& app) { return AddClientCommand<JobsCommand>(app); }

}  // namespace zipper::cli
