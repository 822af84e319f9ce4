#include "storage/retention/ledger_erasure.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "storage/engine/history_reader.h"
#include "storage/engine/metadata.h"
#include "storage/write/erased_scope.h"

namespace zipper::storage {
namespace {

// A set of texts to search for. The cost of a search does not grow with their number.
class TokenSet {
 public:
  void Add(std::string token) {
    sizes_.insert(token.size());
    tokens_.insert(std::move(token));
  }

  // Returns whether `text` contains a token with no letter or digit on either side.
  bool HasTokenIn(std::string_view text) const {
    for (size_t begin = 0; begin < text.size() && !tokens_.empty(); ++begin) {
      if (begin > 0 && absl::ascii_isalnum(text[begin - 1])) continue;
      for (const size_t size : sizes_) {
        const size_t end = begin + size;
        if (end > text.size()) break;
        if (end < text.size() && absl::ascii_isalnum(text[end])) continue;
        if (tokens_.contains(ToAbsl(text.substr(begin, size)))) return true;
      }
    }
    return false;
  }

 private:
  absl::flat_hash_set<std::string> tokens_;
  std::set<size_t> sizes_;
};

// Returns whether `text` is an integer as a program prints it.
bool IsIntegerText(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return (text == "0" || !text.starts_with('0')) && std::ranges::all_of(text, absl::ascii_isdigit);
}

class LedgerEraser {
 public:
  LedgerEraser(std::span<const std::string> keys, const ScopeSet& scopes, CommitBuilder& builder)
      : scopes_(scopes), builder_(builder), base_(builder.base()), hasher_(base_.state) {
    // The last column identifies a key within its scope. An integer in a checkpoint may be an
    // offset or a watermark, and clearing that would make its reader load everything again.
    for (const std::string& key : keys) {
      std::string text = base_.layout->DecodePrefix(key).back().value.value_or("");
      if (!text.empty() && !IsIntegerText(text)) key_texts_.Add(std::move(text));
    }
  }

  absl::Status Run() && {
    ZIPPER_RETURN_IF_ERROR(ForEachLoad(base_, [&](const StoredLoad& load) {
      if (load.has_checkpoint() && load.erased_scope_size() == 0 && !IsInErasedScope(load)) {
        retained_sources_.insert(load.checkpoint().source());
      }
    }));
    ZIPPER_RETURN_IF_ERROR(ForEachMetadataRecord(
        base_, MakeMetadataKey(MetadataKind::kLoad),
        [&](std::string_view key, std::string_view value) { return RewriteLoad(key, value); }));
    auto& checkpoints = *builder_.state().mutable_checkpoints();
    for (auto checkpoint = checkpoints.begin(); checkpoint != checkpoints.end();) {
      if (key_texts_.HasTokenIn(checkpoint->value())) checkpoint->clear_value();
      checkpoint = retained_sources_.contains(checkpoint->source()) ? std::next(checkpoint)
                                                                    : checkpoints.erase(checkpoint);
    }
    return absl::OkStatus();
  }

 private:
  bool IsInErasedScope(const StoredLoad& load) const {
    return load.erased_scope_size() == 0 && scopes_.Contains(load.scope());
  }

  absl::Status RewriteLoad(std::string_view metadata_key, std::string_view value) {
    ZIPPER_RETURN_IF_ERROR(base_.CheckNotAborted());
    StoredLoad load;
    ZIPPER_RETURN_IF_ERROR(ParseMetadata(value, load));
    if (load.has_checkpoint() && !retained_sources_.contains(load.checkpoint().source())) {
      load.clear_checkpoint();
    } else if (key_texts_.HasTokenIn(load.checkpoint().value())) {
      load.mutable_checkpoint()->clear_value();
    }
    if (IsInErasedScope(load)) ZIPPER_RETURN_IF_ERROR(EraseLoadScope(load));
    const std::string new_value = load.SerializeAsString();
    return new_value == value ? absl::OkStatus() : builder_.PutMetadata(metadata_key, new_value);
  }

  absl::Status EraseLoadScope(StoredLoad& load) {
    if (!load.load_id().empty()) {
      ZIPPER_RETURN_IF_ERROR(
          builder_.DeleteMetadata(MakeLoadIdKey(load.load_id(), LoadNumber{load.load()})));
    }
    EraseScope(hasher_, load);
    return load.snapshot() ? UpdateSnapshotScope(load, builder_) : absl::OkStatus();
  }

  const ScopeSet& scopes_;
  CommitBuilder& builder_;
  const TableSnapshot& base_;
  const KeyHasher hasher_;
  TokenSet key_texts_;
  std::set<std::string> retained_sources_;  // Of the checkpoints of loads that keep their scopes.
};

}  // namespace

void ScopeSet::Add(std::string_view scope) {
  scopes_.emplace(scope);
  scope_sizes_.insert(scope.size());
}

void ScopeSet::RemovePrefixesOf(std::string_view key) {
  for (const size_t scope_size : scope_sizes_) {
    const auto scope = scopes_.find(key.substr(0, scope_size));
    if (scope != scopes_.end()) scopes_.erase(scope);
  }
}

absl::StatusOr<ScopeSet> FindEmptiedScopes(const TableSnapshot& base,
                                           std::span<const std::string> keys) {
  std::set<std::string> candidates;
  ZIPPER_RETURN_IF_ERROR(ForEachLoad(base, [&](const StoredLoad& load) {
    if (load.scope().empty() || load.erased_scope_size() > 0) return;
    const auto key = std::ranges::lower_bound(keys, load.scope());
    if (key != keys.end() && key->starts_with(load.scope())) candidates.insert(load.scope());
  }));
  ScopeSet emptied_scopes;
  for (const std::string& scope : candidates) {
    HistoryReader reader(base, AccessPattern::kSequential);
    ZIPPER_ASSIGN_OR_RETURN(std::string_view key, reader.SeekToKey(scope));
    while (std::ranges::binary_search(keys, key, std::less<>())) {
      ZIPPER_ASSIGN_OR_RETURN(key, reader.SeekPastKey(std::string(key)));
    }
    if (!key.starts_with(scope)) emptied_scopes.Add(scope);
  }
  return emptied_scopes;
}

absl::Status EraseFromLedger(std::span<const std::string> keys, const ScopeSet& scopes,
                             CommitBuilder& builder) {
  return LedgerEraser(keys, scopes, builder).Run();
}

}  // namespace zipper::storage
