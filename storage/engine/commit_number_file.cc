#include "storage/engine/commit_number_file.h"

#include <rocksdb/env.h>
#include <xxhash.h>

#include "model/assert.h"
#include "model/bytes.h"
#include "storage/util/file_util.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

std::string GetFilePath(const std::string& directory) {
  return directory + "/" + CommitNumberFile::kFileName;
}

}  // namespace

// The contents fit in one sector, so overwriting them is atomic and needs no free space.
std::string CommitNumberFile::Encode(uint64_t commit_number) {
  ByteWriter out;
  out.WriteBigEndian(commit_number);
  out.WriteBigEndian(XXH3_64bits(out.data(), out.size()));
  return std::string(out.view());
}

absl::Status CommitNumberFile::Create(rocksdb::Env& env, const std::string& directory,
                                      uint64_t commit_number) {
  return WriteFileAtomically(env, GetFilePath(directory), Encode(commit_number));
}

absl::StatusOr<std::unique_ptr<CommitNumberFile>> CommitNumberFile::Open(
    rocksdb::Env& env, const std::string& directory) {
  const std::string path = GetFilePath(directory);
  std::string contents;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(rocksdb::ReadFileToString(&env, path, &contents)));
  const uint64_t commit_number = ByteReader(contents).ReadBigEndian();
  if (contents != Encode(commit_number)) {
    return MakeError(Reason::kDamaged, path, " fails its checksum");
  }
  std::unique_ptr<rocksdb::RandomRWFile> file;
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(env.NewRandomRWFile(path, &file, {})));
  return std::make_unique<CommitNumberFile>(std::move(file), commit_number);
}

CommitNumberFile::CommitNumberFile(std::unique_ptr<rocksdb::RandomRWFile> file,
                                   uint64_t commit_number)
    : file_(std::move(file)), commit_number_(commit_number) {}

CommitNumberFile::~CommitNumberFile() = default;

absl::Status CommitNumberFile::Write(uint64_t commit_number) {
  ZIPPER_ASSERT(commit_number >= commit_number_);
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file_->Write(0, Encode(commit_number))));
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file_->Sync()));
  commit_number_ = commit_number;
  return absl::OkStatus();
}

}  // namespace zipper::storage
