#include "storage/segment/segment_file.h"

#include <rocksdb/env.h>
#include <rocksdb/iterator.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/sst_file_writer.h>

#include <random>
#include <utility>

#include "model/error.h"
#include "storage/format/history_codec.h"
#include "storage/page/page_reader.h"
#include "storage/util/rocksdb_status.h"

namespace zipper::storage {
namespace {

SegmentId GenerateSegmentId() {
  std::random_device device;
  return SegmentId{std::uniform_int_distribution<uint64_t>()(device)};
}

// Parses the record at `iterator` as a page part, and advances past it.
absl::StatusOr<std::unique_ptr<PagePart>> ConsumePagePart(rocksdb::Iterator& iterator,
                                                          const SegmentCodec& codec) {
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(iterator.status()));
  if (!iterator.Valid()) return MakeCorruptRecordError("segment");
  auto part = PagePart::Parse(ToStringView(iterator.value()), codec);
  iterator.Next();
  return part;
}

}  // namespace

SegmentFile::SegmentFile(StagingArea& staging_area, bool uses_staging_quota,
                         const rocksdb::Options& options, std::shared_ptr<const SegmentCodec> codec)
    : staging_area_(staging_area),
      uses_staging_quota_(uses_staging_quota),
      staging_reservation_(staging_area.quota()),
      id_(GenerateSegmentId()),
      path_(staging_area.NewPath()),
      writer_(std::make_unique<rocksdb::SstFileWriter>(rocksdb::EnvOptions(), options, nullptr,
                                                       /*invalidate_page_cache=*/false)),
      descriptor_{.codec = std::move(codec)} {}

SegmentFile::~SegmentFile() {
  writer_.reset();
  staging_area_.env().DeleteFile(path_).PermitUncheckedError();
}

absl::Status SegmentFile::AddRecord(uint32_t record_index, std::string_view value) {
  if (uses_staging_quota_) {
    ZIPPER_RETURN_IF_ERROR(staging_area_.Reserve(staging_reservation_, value.size()));
  }
  return FromRocksDbStatus(writer_->Put(MakeSegmentRecordKey(id_, record_index), ToSlice(value)));
}

absl::Status SegmentFile::AddPage(PageInfo info, const EncodedPage& page) {
  const size_t page_index = descriptor_.pages.size();
  if (page_index == 0) ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(writer_->Open(path_)));
  info.has_wide_part = !page.wide.empty();
  info.bounds = page.bounds;
  descriptor_.pages.push_back(std::move(info));
  ZIPPER_RETURN_IF_ERROR(AddRecord(GetNarrowPartIndex(page_index), page.narrow));
  return page.wide.empty() ? absl::OkStatus() : AddRecord(GetWidePartIndex(page_index), page.wide);
}

absl::Status SegmentFile::Finish(std::string_view last_key) {
  descriptor_.last_key = last_key;
  ZIPPER_RETURN_IF_ERROR(AddRecord(kDescriptorIndex, std::exchange(descriptor_, {}).Serialize()));
  return FromRocksDbStatus(std::exchange(writer_, nullptr)->Finish());
}

absl::Status ForEachRecordInSegmentFile(
    const rocksdb::Options& options, const std::string& path,
    absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)> visit) {
  rocksdb::SstFileReader file(options);
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(file.Open(path)));
  const std::unique_ptr<rocksdb::Iterator> iterator(file.NewIterator({}));
  iterator->SeekToLast();
  ZIPPER_RETURN_IF_ERROR(FromRocksDbStatus(iterator->status()));
  if (!iterator->Valid()) return MakeCorruptRecordError("segment");
  ZIPPER_ASSIGN_OR_RETURN(const SegmentDescriptor descriptor,
                          SegmentDescriptor::Parse(ToStringView(iterator->value())));
  ByteWriter key;
  ByteWriter value;
  iterator->SeekToFirst();
  for (const PageInfo& info : descriptor.pages) {
    ZIPPER_ASSIGN_OR_RETURN(const auto narrow, ConsumePagePart(*iterator, *descriptor.codec));
    std::unique_ptr<PagePart> wide;
    if (info.has_wide_part) {
      ZIPPER_ASSIGN_OR_RETURN(wide, ConsumePagePart(*iterator, *descriptor.codec));
    }
    const PageReader page(*descriptor.codec, *narrow, wide.get());
    for (uint32_t row = 0; row < page.size(); ++row) {
      key.Clear();
      page.AppendKey(row, key);
      key.WriteBigEndian(EncodeTime(page.GetStart(row)));
      value.Clear();
      page.AppendRecordValue(row, value);
      ZIPPER_RETURN_IF_ERROR(visit(key.view(), value.view()));
    }
  }
  return absl::OkStatus();
}

}  // namespace zipper::storage
