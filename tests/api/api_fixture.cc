#include "tests/api/api_fixture.h"

#include <algorithm>
#include <random>
#include <tuple>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace zipper::test {
namespace {

constexpr int64_t kDayZero = 18627;
constexpr const char* kUnsentCell = "?";

struct ParsedRow {
  ParsedRow(const std::string& text, size_t column_count) {
    const std::pair<std::string, std::string> row_and_order = absl::StrSplit(text, '#');
    const std::pair<std::string, std::string> cells_and_time =
        absl::StrSplit(row_and_order.first, '@');
    cells = absl::StrSplit(cells_and_time.first, '|');
    cells.resize(column_count, "\\N");
    std::tie(time, end) =
        std::pair<std::string, std::string>(absl::StrSplit(cells_and_time.second, ".."));
    order = row_and_order.second;
  }

  std::vector<std::string> cells;
  std::string time;
  std::string end;
  std::string order;
};

std::string ToJsonString(const std::string& text) {
  return text == "\\N" ? "null" : "\"" + text + "\"";
}

std::vector<LoadNumber> GetLoadNumbers(const std::string& json, const std::string& path) {
  std::vector<LoadNumber> loads;
  for (const absl::string_view load_number :
       absl::StrSplit(GetJsonValue(json, path), absl::ByAnyChar("[\",]"), absl::SkipEmpty())) {
    loads.push_back(LoadNumber{std::stoull(std::string(load_number))});
  }
  return loads;
}

}  // namespace

std::string FormatDay(int day) { return Calendar().Format({kDayZero + day}); }

ApiTest::ApiTest() {
  if (const char* servers = std::getenv("ZIPPER_TEST_SERVERS")) {
    addresses_ = absl::StrSplit(servers, ',');
  } else {
    addresses_ = {server_.emplace().address()};
  }
  address_index_ = std::random_device()();
  table_ = absl::StrCat("t", address_index_);
  address_ = GetNextAddress();
  client_ = Client::Connect({.server = address_}).value();
}

ApiTest::~ApiTest() { client_->Drop(table_).IgnoreError(); }

const std::string& ApiTest::GetNextAddress() {
  return addresses_[++address_index_ % addresses_.size()];
}

void ApiTest::CreateTable(const Schema& schema) {
  schema_ = schema;
  ASSERT_EQ(client_->Create(table_, schema).status(), absl::OkStatus());
}

RawReply ApiTest::CallMethod(const std::string& method, const std::string& members,
                             const Headers& headers) {
  const std::string table = R"({"table":")" + table_ + "\"";
  const bool is_write = method == "ApplyDelta" || method == "CreateTable";
  // This DescribeTable and the one below make the client's node catch up with the test's last
  // write, whether that used `client_` or a raw call.
  if (!is_write) client_->Describe(table_).IgnoreError();
  RawReply reply = CallJson(is_write ? GetNextAddress() : address_, method,
                            table + (members.empty() ? "" : ",") + members + "}", headers);
  if (is_write && reply.status.ok()) {
    const Headers commit = {{"zipper-commit", reply.trailers["zipper-commit"]}};
    EXPECT_EQ(CallJson(address_, "DescribeTable", table + "}", commit).status, absl::OkStatus());
  }
  return reply;
}

absl::StatusOr<Receipt> ApiTest::ApplyLoad(LoadMethod method, const TestLoad& load) {
  return method == LoadMethod::kApplyDelta ? LoadWithApplyDelta(load) : LoadWithStream(load);
}

std::vector<std::string> ApiTest::GetInputColumns(const LoadSpec& spec) const {
  std::vector<std::string> names;
  for (const size_t column : schema_.LiveColumns()) {
    const std::string& name = schema_.columns[column].name;
    if (!std::ranges::contains(spec.scope, name, &NamedValue::column) &&
        !std::ranges::contains(spec.missing, name)) {
      names.push_back(name);
    }
  }
  return names;
}

absl::StatusOr<Receipt> ApiTest::LoadWithApplyDelta(const TestLoad& load) {
  const LoadSpec& spec = load.spec;
  const std::vector<std::string> columns = GetInputColumns(spec);
  std::string members = absl::StrCat(R"("date":)", ToJsonString(spec.date), R"(,"load_id":)",
                                     ToJsonString(spec.load_id));
  bool has_order = false;
  const auto add_list = [&](const char* name, const auto& items, const auto& format,
                            const char* open = "[", const char* close = "]") {
    const auto append = [&](std::string* out, const auto& item) { *out += format(item); };
    absl::StrAppend(&members, ",\"", name, "\":", open, absl::StrJoin(items, ",", append), close);
  };
  const auto format_row = [&](const std::string& text) {
    const ParsedRow row(text, columns.size());
    std::vector<std::string> parts;
    parts.reserve(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      if (row.cells[i] == kUnsentCell) continue;
      parts.push_back(ToJsonString(columns[i]) + ":" + ToJsonString(row.cells[i]));
    }
    if (!row.time.empty()) parts.push_back(R"("start_date":)" + ToJsonString(row.time));
    if (!row.end.empty()) parts.push_back(R"("end_date":)" + ToJsonString(row.end));
    if (!row.order.empty()) parts.push_back(R"("seq":)" + row.order);
    has_order |= !row.order.empty();
    return "{" + absl::StrJoin(parts, ",") + "}";
  };
  add_list("upserts", load.upserts, format_row);
  add_list("deletes", load.deletes, format_row);
  add_list("missing", spec.missing, ToJsonString);
  add_list("replace_loads", spec.replace_loads,
           [](LoadNumber load_number) { return absl::StrCat(Number(load_number)); });
  add_list(
      "scope", spec.scope,
      [](auto& item) { return ToJsonString(item.column) + ":" + ToJsonString(*item.value); }, "{",
      "}");
  if (has_order) members += R"(,"order_column":"seq")";
  absl::StrAppend(&members, R"(,"ends":)", std::to_underlying(spec.ends));
  for (const auto& [name, is_set] : {std::pair("snapshot", spec.snapshot),
                                     {"patch", spec.patch},
                                     {"correct", spec.correct},
                                     {"allow_close", spec.allow_close},
                                     {"replace", spec.replace},
                                     {"dry_run", spec.dry_run},
                                     {"allow_future", spec.allow_future},
                                     {"allow_mass_delete", spec.allow_mass_delete}}) {
    if (is_set) absl::StrAppend(&members, ",\"", name, "\":true");
  }
  RawReply reply = CallMethod("ApplyDelta", members);
  if (!reply.status.ok()) {
    const absl::Status error = AttachReasonName(reply.status, reply.trailers["zipper-reason"]);
    const auto fields = reply.trailers.find("zipper-detail-field");
    return fields == reply.trailers.end() ? error : WithDetail(error, kFieldDetail, fields->second);
  }
  const auto get_count = [&](const std::string& name) -> uint64_t {
    return std::stoull("0" + GetJsonValue(reply.json, "receipt." + name));
  };
  return Receipt{.load = LoadNumber{get_count("load")},
                 .rows = get_count("rows"),
                 .inserted = get_count("inserted"),
                 .changed = get_count("changed"),
                 .deleted = get_count("deleted"),
                 .unchanged = get_count("unchanged"),
                 .withdrawn = get_count("withdrawn"),
                 .undone = GetLoadNumbers(reply.json, "receipt.undone"),
                 .repeated = GetJsonValue(reply.json, "receipt.repeated") == "true",
                 .dry_run = GetJsonValue(reply.json, "receipt.dryRun") == "true",
                 .copy_of = LoadNumber{get_count("copyOf")}};
}

// Sends one block per row, with each column in its schema type.
absl::StatusOr<Receipt> ApiTest::LoadWithStream(const TestLoad& load) {
  LoadSpec spec = load.spec;
  spec.columns = GetInputColumns(spec);
  ZIPPER_ASSIGN_OR_RETURN(const auto stream, client_->BeginLoad(table_, spec));
  const absl::TimeZone zone = schema_.MakeCalendar()->zone();
  for (const auto* rows : {&load.upserts, &load.deletes}) {
    for (uint64_t line = 1; line <= rows->size(); ++line) {
      const ParsedRow row((*rows)[line - 1], spec.columns.size());
      const bool is_delete = rows == &load.deletes;
      RowBlock block{.rows = 1,
                     .deletes = {is_delete},
                     .origin = is_delete ? "deletes" : "upserts",
                     .lines = {line}};
      for (size_t i = 0; i < row.cells.size(); ++i) {
        const Type type = schema_.columns[*schema_.Find(spec.columns[i])].type;
        std::string scratch;
        const bool is_unsent = row.cells[i] == kUnsentCell;
        if (is_unsent) {
          block.unsent.resize(i);
          block.unsent.push_back({1});
        }
        const auto parsed = is_unsent || row.cells[i] == "\\N"
                                ? Value::Null()
                                : ParseValue(type, row.cells[i], zone, scratch);
        block.values.emplace_back(parsed.ok() ? type : Type::kString)
            .Append(parsed.value_or(Value::Text(row.cells[i])));
      }
      if (!row.time.empty()) block.times.Append(Value::Text(row.time));
      if (!row.end.empty()) block.ends.Append(Value::Text(row.end));
      if (!row.order.empty()) block.orders.Append(Value::Text(row.order));
      ZIPPER_RETURN_IF_ERROR(stream->Add(std::move(block)));
    }
  }
  return stream->Finish();
}

std::string ApiTest::ScanVersions(const ScanSpec& spec) {
  const Calendar calendar = schema_.MakeCalendar().value();
  const auto format_time = [&](Time time) {
    if (time == Time::Open()) return std::string();
    return schema_.grain == Grain::kDay ? absl::StrCat(time.ticks - kDayZero)
                                        : calendar.Format(time);
  };
  std::vector<std::string> versions;
  const absl::Status status = client_->Scan(table_, spec, [&](VersionBlock& block) {
    for (size_t row = 0; row < block.size(); ++row) {
      const auto append_cell = [&](std::string* out, const Column& column) {
        *out += column[row].null ? "\\N" : FormatValue(column.type, column[row], calendar.zone());
      };
      versions.push_back(absl::StrCat(absl::StrJoin(block.values, "|", append_cell), "[",
                                      format_time(block.starts[row]), ",",
                                      format_time(block.ends[row]), ")"));
    }
    return absl::OkStatus();
  });
  return status.ok() ? absl::StrJoin(versions, " ") : ReasonOf(status);
}

std::vector<int64_t> ApiTest::ScanSurrogateKeys() {
  std::vector<int64_t> surrogate_keys;
  const absl::Status status = client_->Scan(table_, {}, [&](VersionBlock& block) {
    for (const SurrogateKey surrogate_key : block.surrogate_keys)
      surrogate_keys.push_back(Number(surrogate_key));
    return absl::OkStatus();
  });
  EXPECT_EQ(status, absl::OkStatus());
  return surrogate_keys;
}

}  // namespace zipper::test
