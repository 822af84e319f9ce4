#include "storage/util/staging_area.h"

#include "model/error.h"

namespace zipper::storage {

StagingArea::StagingArea(const StoreOptions& options)
    : env_(*options.env),
      directory_(options.data_dir + "/staging"),
      quota_(options.staging_bytes) {}

std::string StagingArea::NewPath() { return absl::StrCat(directory_, "/", ++path_count_); }

absl::Status StagingArea::Reserve(Quota::Reservation& reservation, uint64_t bytes) const {
  if (reservation.TryReserve(bytes)) return absl::OkStatus();
  return MakeError(Reason::kNoSpace, "running loads have exhausted the ", quota_.limit() >> 20,
                   " MiB of staging space; send smaller or fewer concurrent loads, or raise the "
                   "server's staging limit");
}

}  // namespace zipper::storage
