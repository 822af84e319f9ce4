#include "model/row_time.h"

#include "model/assert.h"
#include "model/bytes.h"

namespace zipper {
namespace {

// An annotation is its kind, the time of the row's other statement, and then the rank of the row
// time, unless that is the statement's own.
std::string_view EncodeAnnotation(AnnotationKind kind, Time other_time, std::string_view rank,
                                  Arena& arena) {
  ByteWriter bytes;
  bytes.WriteByte(kind);
  bytes.WriteVarint(EncodeZigZag(other_time.ticks));
  bytes.WriteBytes(rank);
  return arena.Copy(bytes.view());
}

RowTime DecodeAnnotation(const Statement& statement) {
  ByteReader in(statement.annotation.substr(1));
  return {Time{DecodeZigZag(in.ReadVarint())}, in.remaining()};
}

}  // namespace

RowTime GetRowTime(const Statement& statement) {
  ZIPPER_ASSERT(statement.has_row_time());
  return statement.is_at_row_time() ? RowTime{statement.time, statement.rank}
                                    : DecodeAnnotation(statement);
}

Time GetSnapshotTime(const Statement& statement) {
  ZIPPER_ASSERT(statement.has_row_time());
  return statement.is_at_row_time() ? DecodeAnnotation(statement).time : statement.time;
}

Statement MakeSnapshotStatement(Position snapshot, std::string_view snapshot_rank, Content content,
                                const std::optional<RowTime>& row_time, Arena& arena) {
  Statement statement{.time = snapshot.time,
                      .load = snapshot.load,
                      .kind = content ? Statement::Kind::kRow : Statement::Kind::kAbsent,
                      .rank = snapshot_rank,
                      .row = content.value_or("")};
  if (row_time) {
    statement.annotation =
        EncodeAnnotation(kAtSnapshotTimeAnnotation, row_time->time, row_time->rank, arena);
  }
  return statement;
}

Statement MakeStatementAtRowTime(const Statement& statement, Arena& arena) {
  const RowTime row_time = GetRowTime(statement);
  ZIPPER_ASSERT(row_time.time < statement.time);
  Statement copy = statement;
  copy.time = row_time.time;
  copy.rank = row_time.rank;
  copy.annotation = EncodeAnnotation(kAtRowTimeAnnotation, statement.time, "", arena);
  return copy;
}

bool IsRowTimeIgnored(const FoldContext& context, std::string_view key, Position snapshot,
                      Time row_time) {
  const std::optional<Position>& incoming = context.incoming_snapshot;
  if (incoming && incoming->time >= row_time && *incoming < snapshot) return true;
  for (const SnapshotLoad* other = context.snapshots.FindNext(key, {row_time});
       other != nullptr && other->position < snapshot;
       other = context.snapshots.FindNext(key, other->position)) {
    if (context.active_loads.Contains(other->position.load)) return true;
  }
  return false;
}

}  // namespace zipper
