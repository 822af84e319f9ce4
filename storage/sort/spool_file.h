#pragma once

#include <memory>

#include "storage/store.h"
#include "storage/util/staging_area.h"

namespace zipper::storage {

// Returns an empty file. `staging_area` must outlive it.
std::unique_ptr<SpoolFile> MakeSpoolFile(StagingArea& staging_area);

}  // namespace zipper::storage
