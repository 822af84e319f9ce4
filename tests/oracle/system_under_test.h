// The interface through which a scenario drives Zipper.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "client/client.h"
#include "tests/oracle/scenario.h"

namespace zipper::oracle {

// An initially empty store or server that has an archive directory.
class SystemUnderTest {
 public:
  virtual ~SystemUnderTest() = default;

  virtual Client& client() = 0;
  virtual absl::Status RunMaintenance(MaintenanceStep step, const std::string& table) = 0;
};

using SystemFactory =
    std::function<absl::StatusOr<std::unique_ptr<SystemUnderTest>>(const TableConfig&)>;

// Returns a store in this process.
absl::StatusOr<std::unique_ptr<SystemUnderTest>> MakeStoreSystem(const TableConfig& config);
// Returns a zipperd subprocess.
absl::StatusOr<std::unique_ptr<SystemUnderTest>> MakeServerSystem(const TableConfig& config);

}  // namespace zipper::oracle
