// The interface that each change feed (CDC) format implements, and helpers for the implementations.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "client/formats/cdc/change_metadata.h"
#include "client/formats/cdc/value_encoding.h"
#include "client/formats/json/json_parser.h"
#include "client/formats/record_reader.h"

namespace zipper::formats {

struct FeedEvent {
  enum Kind {
    kIgnored,  // A tombstone, a heartbeat, a transaction boundary, or most DDL.
    kRows,
    kTruncate,  // The table was truncated or dropped.
  };

  Kind kind = kIgnored;
  std::string_view database;
  std::string_view schema;
  std::string_view table;
};

struct FeedRow {
  std::span<const JsonMember> values;
  // The values before an update; may be any subset of the columns.
  std::span<const JsonMember> before_image;
  const ColumnEncodings* encodings = nullptr;  // Null if the event describes no encoded column.
  bool may_have_null_placeholders = false;     // A NULL may stand for an unchanged value.
};

// Decodes one event at a time. Returned views are valid until the next call. Errors carry no
// location.
class FeedDecoder {
 public:
  virtual ~FeedDecoder() = default;

  // Parses enough of an event to identify its kind and source table.
  // REQUIRES: `json` is an object returned by a JsonScanner.
  virtual absl::StatusOr<FeedEvent> ParseEvent(std::string_view json) = 0;
  // Advances to the event's next row, and sets every field of `change` except `before_image`.
  // Returns false after the last row.
  // REQUIRES: the event's kind is kRows.
  virtual absl::StatusOr<bool> NextRow(FeedRow& row, ChangeMetadata& change) = 0;
};

std::unique_ptr<FeedDecoder> MakeDebeziumDecoder();
std::unique_ptr<FeedDecoder> MakeCanalDecoder();
std::unique_ptr<FeedDecoder> MakeMaxwellDecoder();
// REQUIRES: IsChangeFeed(format).
std::unique_ptr<FeedDecoder> MakeFeedDecoder(InputFormat format);

// Sets `name` to the [DATABASE.][SCHEMA.]TABLE of `event`.
void FormatQualifiedName(const FeedEvent& event, std::string& name);

// Parses `cell`, the event's member `name`, as a count of `unit_micros` since 1970. Returns
// microseconds.
absl::StatusOr<int64_t> ParseEventTime(const Cell& cell, const char* name, int64_t unit_micros);

// Returns the error for an event of `format` that has no valid `member`.
absl::Status MakeInvalidEventError(const char* format, const char* member);

}  // namespace zipper::formats
