#include "storage/alter/metadata_conversion.h"

#include <string>

#include "storage/alter/key_errors.h"
#include "storage/engine/cursor.h"
#include "storage/engine/history_reader.h"
#include "storage/engine/key_hasher.h"
#include "storage/engine/metadata.h"
#include "storage/engine/pruned_key_reader.h"
#include "storage/format/key_list.h"
#include "storage/write/erased_scope.h"

namespace zipper::storage {
namespace {

// A scope that does not convert contains no key afterwards. Like an erased one, it is kept as its
// hash, which matches keys again if their type is changed back.
void ConvertScope(std::span<const KeyTypes> key_types, const TableSnapshot& base,
                  StoredLoad& load) {
  if (load.erased_scope_size() > 0) return;
  KeyConverter converter(base.layout->calendar.zone());
  const absl::StatusOr<std::string_view> scope = converter.Convert(load.scope(), key_types);
  if (scope.ok()) {
    load.set_scope(std::string(*scope));
    return;
  }
  load.set_erased_scope_size(static_cast<uint32_t>(load.scope().size()));
  load.set_scope(KeyHasher(base.state).ComputeHashString(load.scope()));
}

class KeyIndexConverter {
 public:
  KeyIndexConverter(std::span<const KeyTypes> key_types, CommitBuilder& builder)
      : key_types_(key_types),
        builder_(builder),
        base_(builder.base()),
        converter_(base_.layout->calendar.zone()),
        default_slots_(
            RowConverter(builder.state(), base_.state.commit(), base_.layout->calendar.zone())
                .default_slots()),
        reader_(base_, AccessPattern::kSequential) {}

  absl::Status Run() && {
    if (key_types_.empty() && default_slots_.bitmap().empty()) return absl::OkStatus();
    ZIPPER_RETURN_IF_ERROR(
        ForEachRecord(MetadataKind::kPrunedKey, &KeyIndexConverter::ConvertPrunedKey));
    if (key_types_.empty()) return absl::OkStatus();
    ZIPPER_RETURN_IF_ERROR(
        ForEachRecord(MetadataKind::kSurrogateKeyIndex, &KeyIndexConverter::ConvertIndexList));
    ZIPPER_RETURN_IF_ERROR(errors_.ToStatus());
    return ForEachRecord(MetadataKind::kTouchedKeys, &KeyIndexConverter::ConvertTouchedKeys);
  }

 private:
  using RecordMethod = absl::Status (KeyIndexConverter::*)(std::string_view, std::string_view);

  absl::Status ForEachRecord(MetadataKind kind, RecordMethod method) {
    return ForEachMetadataRecord(base_, MakeMetadataKey(kind),
                                 [&](std::string_view record_key, std::string_view value) {
                                   ZIPPER_RETURN_IF_ERROR(base_.CheckNotAborted());
                                   return (this->*method)(record_key, value);
                                 });
  }

  // Returns nullopt if `key` does not convert, which is an error if it `may_be_archived`.
  std::optional<std::string_view> ConvertKey(std::string_view key, bool may_be_archived) {
    const absl::StatusOr<std::string_view> converted = converter_.Convert(key, key_types_);
    if (converted.ok()) return *converted;
    if (may_be_archived && !base_.state.archives().empty() && key != last_rejected_key_) {
      last_rejected_key_ = key;
      errors_.Add(
          AddErrorContext("archived key " + base_.layout->FormatKey(key), converted.status()));
    }
    return std::nullopt;
  }

  // A key that is live at the prune cutoff retains a row with the defaults. Any other key has had
  // them only in pruned rows.
  absl::StatusOr<bool> HasPrunedDefaults(std::string_view key) {
    if (default_slots_.bitmap().empty()) return false;
    if (key != last_read_key_) {
      last_read_key_ = key;
      arena_.Reset();
      ZIPPER_RETURN_IF_ERROR(reader_.Read(key, Time::Beginning(), arena_, stored_));
    }
    return stored_.history.FindVersionAt({base_.pruned_before().ticks - 1}) == nullptr;
  }

  absl::Status ConvertPrunedKey(std::string_view record_key, std::string_view value) {
    const size_t suffix_offset = record_key.size() - sizeof(uint64_t);
    const std::string_view old_key = record_key.substr(1, suffix_offset - 1);
    ZIPPER_ASSIGN_OR_RETURN(const bool has_pruned_defaults, HasPrunedDefaults(old_key));
    if (key_types_.empty() && !has_pruned_defaults) return absl::OkStatus();
    ZIPPER_RETURN_IF_ERROR(builder_.DeleteMetadata(record_key));
    const std::optional<std::string_view> key = ConvertKey(old_key, /*may_be_archived=*/true);
    if (!key) return absl::OkStatus();
    SlotSet slots = has_pruned_defaults ? default_slots_ : SlotSet();
    slots.AddAll(value);
    return builder_.PutMetadata(MakePrunedKeyPrefix(*key).append(record_key.substr(suffix_offset)),
                                slots.bitmap());
  }

  absl::Status ConvertIndexList(std::string_view record_key, std::string_view value) {
    // Otherwise each key that has versions only in an archive has a record of kind kPrunedKey.
    const bool may_be_archived = !PrunedKeyReader(base_).is_complete();
    KeyListWriter converted_list;
    KeyListReader list(value);
    while (list.Next()) {
      if (const std::optional<std::string_view> key = ConvertKey(list.key(), may_be_archived)) {
        converted_list.Add(*key, list.surrogate_key());
      }
    }
    if (!list.ok()) return MakeCorruptRecordError("list of surrogate keys");
    return builder_.PutMetadata(record_key, converted_list.encoded());
  }

  absl::Status ConvertTouchedKeys(std::string_view record_key, std::string_view value) {
    ZIPPER_RETURN_IF_ERROR(builder_.DeleteMetadata(record_key));
    ByteReader components(record_key.substr(1));
    const uint64_t load_number = components.ReadBigEndian();
    const uint64_t commit_number = components.ReadBigEndian();
    KeyListReader list(value);
    while (list.Next()) {
      const std::optional<std::string_view> key = ConvertKey(list.key(), /*may_be_archived=*/false);
      if (!key) continue;
      ZIPPER_RETURN_IF_ERROR(builder_.AddUnsortedTouchedKey(*key, {load_number, commit_number}));
    }
    return list.ok() ? absl::OkStatus() : MakeCorruptRecordError("list of touched keys");
  }

  std::span<const KeyTypes> key_types_;
  CommitBuilder& builder_;
  const TableSnapshot& base_;
  KeyConverter converter_;
  const SlotSet default_slots_;  // Those that this commit adds.
  HistoryReader reader_;
  Arena arena_;
  StoredHistory stored_;  // Of `last_read_key_`.
  std::string last_read_key_;
  KeyErrors errors_;
  std::string last_rejected_key_;
};

}  // namespace

absl::Status ConvertLedger(const UnconvertedLoads& unconverted, std::span<const KeyTypes> key_types,
                           CommitBuilder& builder) {
  if (key_types.empty() && unconverted.with_keys.empty() && unconverted.with_values.empty()) {
    return absl::OkStatus();
  }
  const TableSnapshot& base = builder.base();
  builder.state().set_ledger_commit(builder.commit_number());
  const auto convert_load = [&](std::string_view record_key, std::string_view value) {
    ZIPPER_RETURN_IF_ERROR(base.CheckNotAborted());
    StoredLoad load;
    ZIPPER_RETURN_IF_ERROR(ParseMetadata(value, load));
    const LoadNumber load_number{load.load()};
    if (unconverted.with_keys.contains(load_number)) load.set_has_unconvertible_keys(true);
    if (unconverted.with_values.contains(load_number)) load.set_has_unconvertible_values(true);
    const std::string old_scope = load.scope();
    ConvertScope(key_types, base, load);
    if (load.snapshot() && load.scope() != old_scope) {
      ZIPPER_RETURN_IF_ERROR(UpdateSnapshotScope(load, builder));
    }
    const std::string new_value = load.SerializeAsString();
    return new_value == value ? absl::OkStatus() : builder.PutMetadata(record_key, new_value);
  };
  return ForEachMetadataRecord(base, MakeMetadataKey(MetadataKind::kLoad), convert_load);
}

absl::Status ConvertKeyIndexes(std::span<const KeyTypes> key_types, CommitBuilder& builder) {
  return KeyIndexConverter(key_types, builder).Run();
}

}  // namespace zipper::storage
