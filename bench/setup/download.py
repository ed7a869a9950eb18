"""Usage: download.py REPOSITORY FILE_PATTERN... Downloads into the standard hub cache, and prints the folder."""

import sys

from huggingface_hub import snapshot_download

repository, *patterns = sys.argv[1:]
print(snapshot_download(repository, allow_patterns=patterns))
