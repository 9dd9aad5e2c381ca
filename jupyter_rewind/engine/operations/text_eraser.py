"""Rewriting every record and object of one store without a text."""

import json
from collections.abc import Iterable
from copy import replace
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from jupyter_rewind.diagnostics.forgetting import ForgetTextCode
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.forget_messages import map_messages
from jupyter_rewind.engine.snapshots.rewriter import rewrite_snapshots
from jupyter_rewind.history.change_index import ChangeIndex
from jupyter_rewind.history.conversation import Conversation, Message
from jupyter_rewind.history.notebook_reader import MAX_NOTEBOOK_BYTES
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.records import Checkpoint, Snapshot, Thread
from jupyter_rewind.history.redaction import MASK, TextPattern, encode_text, is_binary, map_strings
from jupyter_rewind.history.skipped_entries import create_skipped_entry, get_skip_reason
from jupyter_rewind.history.text_search import StoredTextSearch
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.table import Table, list_table_names
from jupyter_rewind.storage.tree import EntryKind, TreeEntry
from jupyter_rewind.storage.tree_rewriter import TreeRewriter

MIN_TEXT_LENGTH = 6
# A title that is cut off inside the text has only its start. Messages and notices quote titles.
_MIN_QUOTED_PREFIX_LENGTH = 12


@dataclass
class Findings:
    """Where a store had the text. The names are masked."""

    paths: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)
    threads: set[str] = field(default_factory=set)
    record_count: int = 0
    dropped_names: set[str] = field(default_factory=set)
    """The files and variables of which a version was removed instead of masked."""
    live_names: set[str] = field(default_factory=set)
    """The files and variables that have the text in the last snapshot."""


class RecordMasker:
    """Masks a text, and its cut-off start, in the strings of records."""

    def __init__(self, pattern: TextPattern) -> None:
        self._pattern = pattern
        self._masked_messages: dict[str, tuple[Message, Message]] = {}
        """By id, since successive conversations repeat their messages."""

    def mask_string(self, text: str) -> str:
        """Return any string of a record without the text."""
        return self._pattern.mask_prefixes(self._pattern.mask_text(text), _MIN_QUOTED_PREFIX_LENGTH)

    def mask_title(self, title: str) -> str:
        """Return a string that may be cut off at any index without the text."""
        return self._pattern.mask_prefixes(self._pattern.mask_text(title), MIN_TEXT_LENGTH)

    def mask_conversation(self, conversation: Conversation) -> Conversation:
        """Return `conversation` without the text."""
        masked = map_messages(conversation, lambda messages: map(self._mask_message, messages))
        memory = {
            agent: replace(old, session=map_strings(old.session, self.mask_string, is_foreign=True))
            for agent, old in masked.memory.items()
        }
        return replace(masked, memory=memory)

    def _mask_message(self, message: Message) -> Message:
        pair = self._masked_messages.get(message.id)
        if not pair or pair[0] != message:
            pair = message, map_strings(message, self.mask_string)
            self._masked_messages[message.id] = pair
        return pair[1]


class TextEraser:
    """Masks a text in text, and removes the binary files and the variables that have it."""

    def __init__(self, locked: LockedWorkspace, pattern: TextPattern) -> None:
        self._locked, self._records, self._pattern = locked, locked.records, pattern
        self._objects: ObjectStore = locked.objects
        self._masker, self._findings = RecordMasker(pattern), Findings()
        contents = locked.objects.contents
        self.search = StoredTextSearch(contents, pattern)
        prefix = TextPattern(pattern.text[:_MIN_QUOTED_PREFIX_LENGTH])
        self._prefix_search = StoredTextSearch(contents, prefix)
        self._trees = TreeRewriter(locked.store, locked.objects.trees, self._rewrite_entry)
        self._forms = {encode_text(pattern.text)}
        self._forms.add(encode_text(json.dumps(pattern.text, ensure_ascii=False)[1:-1]))
        self._get_file = cache(self._rewrite_file)
        self._get_conversation = cache(self._rewrite_conversation)
        self._get_namespace = cache(self._rewrite_namespace)
        self._has_text = cache(self.search.contains_text)

    def erase_text(self) -> Findings:
        """Rewrite the records, and store the text's fingerprints. Requires a transaction."""
        records = self._records
        rewrite_snapshots(records, records.snapshots.get_all().values(), self._rewrite_snapshot)
        for seq, checkpoint in records.checkpoints.get_all().items():
            if (rewritten := self._rewrite_checkpoint(checkpoint)) != checkpoint:
                records.checkpoints.put(seq, rewritten)
        for name, thread in records.threads.get_all().items():
            if (new_thread := self._replace_conversation(thread, name)) != thread:
                records.threads.put(name, new_thread)
        ChangeIndex(self._objects).delete_damaged()
        self._mask_tables()
        self._locked.recorder.forgotten_texts.add_texts(self._forms | self.search.binary_forms)
        return self._findings

    def _mask_tables(self) -> None:
        """Mask every table of `RecordStore`, and the sentences and paths of the other tables."""
        database, mask = self._locked.store.database, self._masker.mask_string
        tables = {t.name: t for t in vars(self._records).values() if isinstance(t, Table)}
        for name in set(list_table_names(database)) - {self._records.snapshots.name}:
            table: Table[Any, Any] = tables.get(name) or Table.open_untyped(database, name)
            for key, old in table.get_all().items():
                new_key = map_strings(key, mask) if name in tables else key
                new = map_strings(old, mask) if name in tables or isinstance(old, str) else old
                if (new_key, new) != (key, old):
                    self._findings.record_count += 1
                    table.delete(key)
                    table.put(new_key, new)

    def _rewrite_snapshot(self, snapshot: Snapshot) -> Snapshot:
        findings, mask = self._findings, self._masker.mask_string
        files, entries = self._trees.rewrite_tree(snapshot.files)
        dropped_paths = {p for p, entry in entries.items() if get_skip_reason(entry) == "forgotten"}
        paths, tabs, variables = set(entries), {}, set[str]()
        for path, ref in snapshot.tabs.items():
            if (tab := self._get_file(ref, True)) and mask(path) not in dropped_paths:
                tabs[path] = tab.ref
            if tabs.get(path) != ref:
                paths.add(mask(path))
        if refs := self._records.namespaces.get(snapshot.id):
            results = [self._get_namespace(ref) if ref else (ref, ()) for ref in refs]
            variables.update(name for _, names in results for name in names)
            if (new_refs := [ref for ref, _ in results]) != refs:
                self._records.namespaces.put(snapshot.id, new_refs)
        findings.paths |= paths
        findings.variables |= variables
        findings.dropped_names |= dropped_paths | variables
        findings.live_names = paths | variables
        masked = map_strings(rewritten := replace(snapshot, files=files, tabs=tabs), mask)
        findings.record_count += masked != rewritten
        return masked

    def _rewrite_entry(self, name: str, entry: TreeEntry) -> tuple[str, TreeEntry]:
        new: TreeEntry | None = entry
        if entry.kind == EntryKind.SKIPPED:
            # The identity can include the name.
            reason, _, identity = entry.ref.partition(" ")
            if self._pattern.mask_text(name) != name:
                new = create_skipped_entry(reason, self._pattern.mask_text(identity), entry.size)
        elif entry.kind != EntryKind.DIRECTORY and self._has_text((entry.ref,)):
            is_maskable = entry.kind == EntryKind.FILE and entry.size <= MAX_NOTEBOOK_BYTES
            new = self._get_file(entry.ref, is_notebook(name)) if is_maskable else None
            new = new and new._replace(mode=entry.mode)
        return self._pattern.mask_text(name), new or create_skipped_entry("forgotten", "")

    def _rewrite_file(self, ref: Ref, is_notebook_file: bool) -> TreeEntry | None:
        """Return an entry with no mode for the masked content, or None if a mask corrupts that."""
        contents, pattern = self._objects.contents, self._pattern
        if not self._has_text((ref,)):
            return TreeEntry(EntryKind.FILE, 0, 0, ref)
        data = contents.get(ref)
        regex = pattern.notebook_regex if is_notebook_file else pattern.regex
        self._forms.update(regex.findall(data))
        if is_binary(data):
            return None
        masked = regex.sub(MASK.encode(), data)
        new_ref = contents.put(masked, notebook=is_notebook_file) if masked != data else ref
        get_outline = self._objects.get_outline
        if is_notebook_file and not get_outline(new_ref) and get_outline(ref):
            return None
        return TreeEntry(EntryKind.FILE, 0, len(masked), new_ref)

    def _rewrite_namespace(self, ref: Ref) -> tuple[Ref, Iterable[str]]:
        """Return the namespace without the groups that have the text, and their variables."""
        old, mask = self._objects.get_namespace(ref), self._masker.mask_string
        groups = {key: refs for key, refs in old.groups.items() if not self._has_text(refs)}
        dropped = {
            name: replace(variable, group=None, reason=str(ForgetTextCode.VARIABLE_DROPPED()))
            for name, variable in old.variables.items()
            if variable.group in old.groups and variable.group not in groups
        }
        new = replace(old, variables=old.variables | dropped, groups=groups)
        if any(key in old.groups and key not in groups for key in old.packages):
            new = replace(new, packages=())
        if self._prefix_search.contains_text([ref]):
            new = map_strings(new, mask)
        if new == old:
            return ref, ()
        self._findings.record_count += not dropped
        return self._objects.put(new), tuple(map(mask, dropped))

    def _rewrite_checkpoint(self, checkpoint: Checkpoint) -> Checkpoint:
        objects, masker = self._objects, self._masker
        text, words = checkpoint.text, checkpoint.words
        if text and self._prefix_search.contains_text([text]):
            text = objects.put(masker.mask_string(objects.read_text(text)))
        if text != checkpoint.text:
            self._findings.threads.add(masker.mask_string(checkpoint.thread))
        if words:
            # The search text has the changed lines of files in sorted order.
            masked = old = objects.read_text(words)
            for line_pattern in self._pattern.list_line_patterns(MIN_TEXT_LENGTH):
                masked = line_pattern.mask_text(masked)
            words = words if (masked := masker.mask_title(masked)) == old else objects.put(masked)
        prompt = masker.mask_title(checkpoint.prompt)
        commands = tuple(map(masker.mask_title, checkpoint.commands))
        masked_fields = replace(checkpoint, prompt=prompt, commands=commands, words=words)
        self._findings.record_count += masked_fields != checkpoint
        return self._replace_conversation(replace(masked_fields, text=text), checkpoint.thread)

    def _replace_conversation[Record: (Checkpoint, Thread)](
        self, record: Record, thread: str
    ) -> Record:
        ref = record.conversation and self._get_conversation(record.conversation)
        if ref != record.conversation:
            self._findings.threads.add(self._masker.mask_string(thread))
        return replace(record, conversation=ref)

    def _rewrite_conversation(self, ref: Ref) -> Ref:
        if not self._prefix_search.contains_text([ref]):
            return ref
        old = self._objects.get_conversation(ref)
        new = self._masker.mask_conversation(old)
        return ref if new == old else self._objects.put(new)
