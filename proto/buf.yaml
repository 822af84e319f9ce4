version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  ignore_only:
    # Miss values have no prefix, so that JSON, the CLI and the docs all use UNKNOWN_KEY.
    ENUM_VALUE_PREFIX:
      - zipper/v1/block.proto
breaking:
  use:
    - FILE
