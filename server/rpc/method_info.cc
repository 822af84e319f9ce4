#include "server/rpc/method_info.h"

namespace zipper::server {

MethodInfoMap MakeMethodInfoMap(Metrics& metrics) {
  MethodInfoMap methods;
  const auto add_methods = [&](Role role, MethodKind kind,
                               std::initializer_list<const char*> names) {
    for (const char* name : names) methods[name] = {role, kind, metrics.RegisterMethod(name)};
  };
  add_methods(Role::kRead, MethodKind::kLookup,
              {"ListTables", "DescribeTable", "ListLoads", "ListCommits", "Watch", "ListErasures",
               "GetAsOf", "History"});
  add_methods(Role::kRead, MethodKind::kScan,
              {"BatchAsOf", "BySurrogateKey", "Scan", "ScanSince", "Count", "Changes", "Verify",
               "SplitKeys"});
  // ReportJob checks the write role itself, which a publisher does not need.
  add_methods(Role::kRead, MethodKind::kLookup, {"ReportJob", "ListJobs"});
  add_methods(Role::kWrite, MethodKind::kLoad, {"ApplyDelta", "Load", "CommitMultipartLoad"});
  add_methods(Role::kWrite, MethodKind::kWrite,
              {"Undo", "Redo", "BeginMultipartLoad", "LoadPart", "AbortMultipartLoad"});
  add_methods(Role::kAdmin, MethodKind::kWrite,
              {"CreateTable", "AlterTable", "RenameTable", "CloneTable", "DropTable", "Prune",
               "Unarchive", "Erase", "LiftErasure"});
  add_methods(Role::kAdmin, MethodKind::kMaintenance, {"Compact", "Backup"});
  return methods;
}

}  // namespace zipper::server
