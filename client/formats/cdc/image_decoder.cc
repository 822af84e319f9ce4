#include "client/formats/cdc/image_decoder.h"

#include "client/formats/cdc/debezium_placeholder.h"
#include "client/formats/output/cell_escaping.h"
#include "model/error.h"

namespace zipper::formats {
namespace {

constexpr Cell kPlaceholder{
    "the event has a new key, and Debezium's placeholder __debezium_unavailable_value instead of "
    "the value; set REPLICA IDENTITY FULL on the source table (in MySQL, binlog_row_image=FULL), "
    "or use Debezium's reselect post processor",
    Cell::kUnchanged};
constexpr Cell kAmbiguousNull{
    "the update has NULL, which Debezium also writes for an unchanged TOAST value of this array "
    "type; set REPLICA IDENTITY FULL on the source table, or pass --source-type COLUMN=untoasted "
    "if NULL always means NULL, or COLUMN=not-null if it never does",
    Cell::kUnavailable};
constexpr Cell kUnchangedNull{
    "the update changes the key, and lacks the unchanged value; set REPLICA IDENTITY FULL on the "
    "source table (in MariaDB, binlog_row_image=FULL)",
    Cell::kUnchanged};

const ValueEncoding* FindEncoding(const ColumnEncodings& encodings, std::string_view column) {
  if (encodings.empty()) return nullptr;
  const auto entry = encodings.find(ToAbsl(column));
  return entry == encodings.end() ? nullptr : &entry->second;
}

}  // namespace

absl::Status ImageDecoder::SetSourceType(const std::string& column, std::string_view type) {
  if (type == "untoasted" || type == "not-null") {
    null_meanings_[column] = type == "untoasted" ? Cell{} : kUnchangedNull;
    return absl::OkStatus();
  }
  ZIPPER_ASSIGN_OR_RETURN(user_encodings_[column], ParseSourceType(type));
  return absl::OkStatus();
}

void ImageDecoder::Decode(FeedRow& row) {
  const bool has_encodings = row.encodings != nullptr || !user_encodings_.empty();
  if (format_ != InputFormat::kDebezium && !has_encodings) return;
  used_text_count_ = 0;
  DecodeImage(row, row.values, values_);
  DecodeImage(row, row.before_image, before_image_);
}

void ImageDecoder::DecodeImage(const FeedRow& row, std::span<const JsonMember>& image,
                               std::vector<JsonMember>& decoded) {
  decoded.assign(image.begin(), image.end());
  for (auto& [column, cell] : decoded) cell = DecodeCell(row, column, cell);
  image = decoded;
}

Cell ImageDecoder::DecodeCell(const FeedRow& row, std::string_view column, const Cell& cell) {
  const bool is_debezium = format_ == InputFormat::kDebezium;
  if (is_debezium && IsDebeziumPlaceholder(cell)) return kPlaceholder;
  const ValueEncoding* encoding =
      row.encodings == nullptr ? nullptr : FindEncoding(*row.encodings, column);
  if (cell.is_null()) {
    if (!row.may_have_null_placeholders) return cell;
    const auto meaning = null_meanings_.find(ToAbsl(column));
    if (meaning != null_meanings_.end()) return meaning->second;
    const bool is_ambiguous =
        row.before_image.empty() && encoding != nullptr && encoding->lacks_placeholder;
    return is_ambiguous ? kAmbiguousNull : cell;
  }
  if (const ValueEncoding* user_encoding = FindEncoding(user_encodings_, column)) {
    encoding = user_encoding;
  }
  if (encoding == nullptr) {
    if (!is_debezium || cell.kind != Cell::kNested) return cell;
    // A variable-scale decimal is recognizable without a schema.
    return scalar_decoder_.Decode({ValueEncoding::kDecimal}, cell, AllocateText());
  }
  if (encoding->is_array) return DecodeArray(*encoding, cell);
  return scalar_decoder_.Decode(*encoding, cell, AllocateText());
}

Cell ImageDecoder::DecodeArray(const ValueEncoding& encoding, const Cell& cell) {
  if (encoding.kind == ValueEncoding::kRaw || cell.kind != Cell::kNested || cell.text[0] != '[' ||
      !array_.Parse(cell.text).ok()) {
    return cell;
  }
  std::string& json = AllocateText();
  json += '[';
  for (const JsonMember& member : array_.members()) {
    if (json.size() > 1) json += ',';
    const Cell element = scalar_decoder_.Decode(encoding, member.value, AllocateText());
    if (element.kind == Cell::kUnavailable) return element;
    if (element.kind == Cell::kText) {
      AppendTextCell(OutputFormat::kJson, element.text, json);
    } else {
      json += element.is_null() ? "null" : element.text;
    }
    --used_text_count_;
  }
  json += ']';
  return {json, Cell::kNested};
}

std::string& ImageDecoder::AllocateText() {
  if (used_text_count_ == text_pool_.size()) text_pool_.emplace_back();
  std::string& text = text_pool_[used_text_count_++];
  text.clear();
  return text;
}

}  // namespace zipper::formats
