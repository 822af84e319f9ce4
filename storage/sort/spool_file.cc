#include "storage/sort/spool_file.h"

#include <array>
#include <bit>

#include "model/error.h"
#include "storage/sort/spill_file.h"

namespace zipper::storage {
namespace {

// Each record follows its size.
class SizePrefixedSpoolFile final : public SpoolFile {
 public:
  explicit SizePrefixedSpoolFile(StagingArea& staging_area) : file_(staging_area) {}

  absl::Status Append(std::string_view record) override {
    const auto prefix = std::bit_cast<SizePrefix>(record.size());
    ZIPPER_RETURN_IF_ERROR(file_.Append({prefix.data(), prefix.size()}).status());
    return file_.Append(record).status();
  }

  absl::StatusOr<std::string> Read(uint64_t& offset) override {
    ZIPPER_RETURN_IF_ERROR(file_.Open());
    SizePrefix prefix{};
    ZIPPER_RETURN_IF_ERROR(file_.Read(offset, prefix.size(), prefix.data()));
    offset += prefix.size();
    const auto size = std::bit_cast<size_t>(prefix);
    if (size > file_.size() - offset) {
      return MakeError(Reason::kStorageFailure, "a staging file is corrupt");
    }
    std::string record(size, '\0');
    ZIPPER_RETURN_IF_ERROR(file_.Read(offset, size, record.data()));
    offset += size;
    return record;
  }

  void Close() override { file_.Close(); }

 private:
  using SizePrefix = std::array<char, sizeof(size_t)>;

  SpillFile file_;
};

}  // namespace

std::unique_ptr<SpoolFile> MakeSpoolFile(StagingArea& staging_area) {
  return std::make_unique<SizePrefixedSpoolFile>(staging_area);
}

}  // namespace zipper::storage
