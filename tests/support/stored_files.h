// Reads a store's files from outside the store. A file that is deleted meanwhile is skipped.
#pragma once

#include <string>
#include <vector>

namespace zipper::test {

struct SegmentContents {
  std::string records;               // The decoded keys and values of its versions, concatenated.
  std::vector<std::string> symbols;  // Of all its symbol tables.
};

// Decodes every complete segment file under `directory`, whether or not a table still uses it.
std::vector<SegmentContents> ReadSegmentFiles(const std::string& directory);

// Returns the files under `directory` that contain `text`: as bytes, in hex, or in decoded pages.
// Other SST files must be uncompressed.
std::vector<std::string> FindFilesContaining(const std::string& directory, const std::string& text);

}  // namespace zipper::test
