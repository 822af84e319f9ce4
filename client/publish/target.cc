#include "client/publish/target.h"

#include <xxhash.h>

#include <format>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "client/formats/text/sql_quoting.h"
#include "model/error.h"

namespace zipper::publish {
namespace {

constexpr std::string_view kViewAliasPrefix = "zipper_publish_view";

}  // namespace

absl::StatusOr<std::optional<Publication>> Target::LockAndReadPublication() {
  // A MySQL server may treat names that differ in case as one table.
  const std::string lock_name = absl::AsciiStrToLower(QualifyName(address_.table));
  ZIPPER_RETURN_IF_ERROR(LockAndBegin(XXH3_64bits(lock_name.data(), lock_name.size())));
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<Relation> state_table, FindRelation(kStateTable));
  has_state_table_ = state_table.has_value();
  if (state_table && state_table->description != kStateTableComment) {
    return MakeForeignRelationError(kStateTable);
  }
  ZIPPER_RETURN_IF_ERROR(FindOwnView().status());
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<Relation> table, FindRelation(address_.table));
  if (!table) return std::nullopt;
  if (table->is_view || !has_state_table_) return MakeForeignRelationError(address_.table);
  table_id_ = table->id;
  return ReadPublication();
}

absl::StatusOr<Publication> Target::ReadPublication() {
  ZIPPER_ASSIGN_OR_RETURN(
      const sources::TextRows rows,
      connection().FetchAllRows(std::format(
          "SELECT source_table, source_commit, source_table_id, source_restore_id, "
          "column_definitions, max_surrogate_key FROM {} WHERE table_name = {} AND relation_id = "
          "{}",
          QualifyName(kStateTable), QuoteLiteral(address_.table), QuoteLiteral(table_id_))));
  if (rows.empty()) return MakeForeignRelationError(address_.table);
  const std::vector<std::string>& row = rows.front();
  Publication publication = {.source_table = row[0]};
  std::optional<std::vector<PublishedColumn>> columns = ParseColumns(row[4]);
  if (!columns || !absl::SimpleAtoi(row[1], &publication.position.commit) ||
      !absl::SimpleAtoi(row[2], &publication.position.table_id) ||
      !absl::SimpleAtoi(row[3], &publication.position.restore_id)) {
    return MakeError(Reason::kBadRequest, "the row of ", ToPrintable(address_.table), " in ",
                     kStateTable, " is corrupt; drop the published table, and publish it again");
  }
  publication.columns = *std::move(columns);
  // This query also locks the table against DROP TABLE until the transaction ends.
  ZIPPER_ASSIGN_OR_RETURN(
      const sources::TextRows max_key,
      connection().FetchAllRows(FormatMaxSurrogateKeyQuery(publication, address_.table)));
  ZIPPER_RETURN_IF_ERROR(CheckTableIsUnchanged());
  publication.is_modified = max_key.at(0).at(0) != row[5];
  return publication;
}

std::string Target::FormatCreateStateTable(std::string_view name_type, std::string_view id_type,
                                           std::string_view text_type,
                                           std::string_view time_type) const {
  return std::format(R"(CREATE TABLE IF NOT EXISTS {0} (
  table_name {1} NOT NULL, relation_id {2} NOT NULL,
  source_table {1} NOT NULL, source_commit bigint NOT NULL, published_at {4} NOT NULL,
  source_table_id numeric(20) NOT NULL, source_restore_id numeric(20) NOT NULL,
  max_surrogate_key bigint NOT NULL, column_definitions {3} NOT NULL,
  PRIMARY KEY (table_name, relation_id)))",
                     QualifyName(kStateTable), name_type, id_type, text_type, time_type);
}

absl::Status Target::WritePublication(const Publication& publication,
                                      const std::string& relation_id, const std::string& table) {
  const std::string state_table = QualifyName(kStateTable);
  const std::string name = QuoteLiteral(address_.table);
  const std::string id = QuoteLiteral(relation_id);
  ZIPPER_RETURN_IF_ERROR(connection().Execute(std::format(
      "DELETE FROM {} WHERE table_name = {} AND relation_id = {}", state_table, name, id)));
  const TablePosition& position = publication.position;
  return connection().Execute(std::format(
      "INSERT INTO {} (table_name, relation_id, source_table, source_commit, published_at, "
      "source_table_id, source_restore_id, max_surrogate_key, column_definitions) "
      "VALUES ({}, {}, {}, {}, CURRENT_TIMESTAMP(6), {}, {}, ({}), {})",
      state_table, name, id, QuoteLiteral(publication.source_table), position.commit,
      position.table_id, position.restore_id, FormatMaxSurrogateKeyQuery(publication, table),
      QuoteLiteral(SerializeColumns(publication.columns))));
}

absl::Status Target::DeleteOtherPublications(const std::string& relation_id) {
  return connection().Execute(std::format(
      "DELETE FROM {} WHERE table_name = {} AND relation_id <> {}", QualifyName(kStateTable),
      QuoteLiteral(address_.table), QuoteLiteral(relation_id)));
}

std::string Target::FormatMaxSurrogateKeyQuery(const Publication& publication,
                                               const std::string& table) const {
  return std::format("SELECT coalesce(max({}), 0) FROM {}",
                     QuoteName(publication.columns.back().name), QualifyName(table));
}

absl::StatusOr<std::optional<Target::Relation>> Target::FindOwnView() {
  ZIPPER_ASSIGN_OR_RETURN(std::optional<Relation> view, FindRelation(GetViewName()));
  if (view && !(view->is_view && view->description.contains(kViewAliasPrefix))) {
    return MakeForeignRelationError(GetViewName());
  }
  return view;
}

absl::Status Target::CheckTableIsUnchanged() {
  ZIPPER_ASSIGN_OR_RETURN(const std::optional<Relation> table, FindRelation(address_.table));
  if (table && table->id == table_id_) return absl::OkStatus();
  return MakeError(Reason::kConcurrentChange, "the target table ", ToPrintable(address_.table),
                   " was dropped or replaced during the run; retry it");
}

absl::Status Target::MakeForeignRelationError(const std::string& name) const {
  return MakeError(Reason::kTableExists, ToPrintable(address_.schema), ".", ToPrintable(name),
                   " exists in the target, and was not created by zipper publish; drop or rename "
                   "it, or choose another --target-table");
}

absl::Status Target::MakeDependentTableError(std::string_view name,
                                             std::string_view dependency) const {
  return MakeError(Reason::kBadRequest, "table ", ToPrintable(name), " ", ToAbsl(dependency),
                   " the target table ", ToPrintable(address_.table),
                   ", so publishing could change it; remove that dependency");
}

absl::StatusOr<uint64_t> Target::ExecuteAndCountRows(const std::string& sql) {
  ZIPPER_RETURN_IF_ERROR(connection().Execute(sql));
  return connection().affected_row_count();
}

std::string Target::QuoteName(std::string_view name) const {
  return formats::QuoteSqlText(name, quote_);
}

std::string Target::QualifyName(std::string_view name) const {
  return QuoteName(address_.schema) + "." + QuoteName(name);
}

std::string Target::QuoteLiteral(std::string_view text) {
  std::string literal;
  connection().AppendLiteral(text, literal);
  return literal;
}

std::string Target::FormatColumns(const TableLayout& layout, const std::vector<size_t>& indexes,
                                  std::string_view pattern, std::string_view separator) const {
  return absl::StrJoin(indexes, ToAbsl(separator), [&](std::string* out, size_t index) {
    const std::string name = QuoteName(layout.columns[index].name);
    const std::string staging_name = absl::StrCat("c", index);
    *out += std::vformat(pattern,
                         std::make_format_args(name, staging_name, layout.columns[index].sql_type));
  });
}

std::string Target::FormatDefinition(const PublishedColumn& column) const {
  return absl::StrCat(QuoteName(column.name), " ", column.sql_type,
                      column.is_required() ? " NOT NULL" : "");
}

std::string Target::FormatViewQuery(std::string_view select_list, std::string_view alias_suffix,
                                    const std::string& end_column, Grain grain) const {
  // At timestamp grain the open end is the start of 9999-12-31 in the table's time zone.
  return std::format("SELECT {} FROM {} AS {}{} WHERE {} {}", select_list,
                     QualifyName(address_.table), kViewAliasPrefix, alias_suffix,
                     QuoteName(end_column),
                     grain == Grain::kDay ? "= '9999-12-31'" : ">= '9999-12-30'");
}

}  // namespace zipper::publish
