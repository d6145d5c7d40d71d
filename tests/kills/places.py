"""Where a scenario's data lies, seen without the product."""

import os
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from botocore.loaders import create_loader

from tests.minio import Bucket

# Reading its description of S3 is most of what a new client costs.
shared_loader = cache(create_loader)


@dataclass
class Disk:
    root: Path

    @property
    def url(self):
        return str(self.root)

    def put(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content)

    def get(self, name):
        return (self.root / name).read_bytes()

    def names(self):
        """Every file, and every empty folder with a slash at its end."""
        found = []
        # A dead client's Spark job may remove a folder at any moment, which `walk` passes over.
        for folder, folders, files in os.walk(self.root):
            above = "".join(f"{step}/" for step in Path(folder).relative_to(self.root).parts)
            found += [above + name for name in files] if files or folders or not above else [above]
        return sorted(found)

    def save(self):
        shutil.rmtree(saved := self.root.with_name(f"{self.root.name}.saved"), ignore_errors=True)
        return shutil.copytree(self.root, saved)

    def restore(self, saved):
        if self.root.exists():
            shutil.rmtree(self.root)
        shutil.copytree(saved, self.root)


@dataclass
class S3:
    bucket: Bucket

    @property
    def url(self):
        return self.bucket.url

    def put(self, name, content):
        self.bucket.put(name, content)

    def get(self, name):
        return self.bucket.get(name)

    def names(self):
        return self.bucket.list()

    def save(self):
        return self.bucket.contents()

    def restore(self, saved):
        for name in set(self.names()) - set(saved):
            self.bucket.delete(name)
        self.bucket.put_all(saved)
