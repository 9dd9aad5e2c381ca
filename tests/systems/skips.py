"""The tests that cannot apply on a system, by reason.

An entry is the name of a test file, of a test, or of a test with its parameters.
"""

from jupyter_rewind.platform import IS_LINUX, IS_WINDOWS
from tests.support.systems import IS_WINE

_NOT_LINUX = {
    "only Linux tells at a checkpoint that a file is open for writing": (
        "test_a_borrowed_descriptor_stays_open_at_its_offset",
        "test_a_log_open_since_before_the_turn_is_skipped_and_then_a_conflict",
        "test_writes_through_a_memory_map_are_detected",
    ),
    "only on Linux is a cell aligned with the clock of file times": (
        "test_files_written_just_before_and_after_a_cell_stay",
    ),
    "only Linux has inotify": (
        "test_a_file_written_periodically_since_before_the_turn_is_a_conflict",
    ),
    "only Linux allows a name that is not valid Unicode": (
        "test_prompts_and_names_cannot_control_the_terminal",
        "test_unusual_names_round_trip[caf\\udce9]",
    ),
}
_WINDOWS = {
    "Windows has no POSIX modes": (
        "test_a_directory_that_a_turn_made_read_only_gets_its_mode_back",
        "test_a_fork_under_the_home_directory_has_the_mode_of_its_project",
        "test_a_new_file_gets_the_mode_of_mode_source",
        "test_credential_files_and_the_environment_never_reach_the_store",
        "test_entries_record_kind_mode_and_content",
        "test_read_only_directories_are_restored_without_root_capabilities",
        "test_replace_file_follows_a_symlink_and_keeps_the_mode",
    ),
    "Windows has no fork, FIFOs, fcntl or POSIX signals": (
        "test_crashes.py",
        "test_hung_server_blocks_no_prompt_and_shows_in_status",
        "test_skipped_paths_have_reasons_and_only_unexpected_ones_are_listed",
        "test_soft_locks_serialize_processes_and_survive_a_crash",
    ),
    "Windows fills a file that `truncate` extends, here to 50 GB": (
        "test_a_home_workspace_excludes_its_dot_directories_and_the_store",
        "test_an_oversized_file_survives_and_moves_back_with_its_directory",
        "test_home_directory_stays_within_quota_and_stores_notebooks",
    ),
    "on Windows, DuckDB lets nobody read a file that it has open": (
        "test_a_row_that_the_user_adds_before_closing_is_a_conflict[duckdb]",
        "test_a_turns_rows_go_back_after_the_user_closes_the_database[duckdb]",
    ),
    "on Windows a new session gets a marker in its prompt, as an editor's chat does": (
        "test_hook_sends_the_transcript_if_no_session_can_be_created",
    ),
    "Windows does not allow the name": (
        "test_read_bytes_returns_the_exact_bytes_from_before_the_turn",
        "test_unusual_names_round_trip[new\\nline]",
    ),
}
_WINE = {
    "Wine cannot create symlinks": (
        "test_a_link_out_of_the_project_is_left_out",
        "test_copy_link_target_and_command_leave_no_token_in_the_store",
        "test_linked_directory_and_copy_from_it_are_left_out",
        "test_live_file_with_the_text_is_neither_stored_nor_overwritten",
        "test_nothing_is_staged_through_a_staged_symlink",
        "test_nothing_is_written_through_a_symlink_to_outside",
        "test_read_bytes_refuses_what_is_not_stored",
        "test_read_bytes_selects_a_cell_and_follows_links_and_later_renames",
    ),
    "conda-forge's Windows Python comes with no git": (
        "test_a_git_clone_of_the_project_causes_no_conflict",
        "test_branches.py",
        "test_known_secrets_never_reach_the_branch",
        "test_line_model.py",
    ),
    "it is too slow under Wine": (
        "test_a_second_write_while_the_first_is_moved_back_is_kept_too",
        "test_a_write_before_any_system_call_is_kept",
        "test_a_write_survives_an_interruption_at_any_call",
        "test_the_result_names_the_files_written_among_3000",
        "test_restore_reverts_any_thread_edits_and_keeps_the_user_edit",
        "test_twenty_thousand_new_files_are_detected",
    ),
    "Wine lacks the keep-alive options that the tests' WebSocket client sets": (
        "test_with_a_server_a_turn_covers_variables_and_the_hook_imports_no_engine",
    ),
    "a scan's worker runs with -S, and so without the emulation of `lazy` on Python 3.14": (
        "test_a_parallel_scan_equals_a_fresh_scan",
        "test_a_scan_survives_its_worker",
        "test_a_worker_returns_the_listings_of_this_process",
    ),
    "Wine reports the mtime as the creation time": (
        "test_a_newer_format_is_refused_without_modifying_the_store",
        "test_store_follows_renamed_root_but_not_copy",
    ),
}
_REASONS_BY_NAME = {
    name: reason
    for applies, table in ((not IS_LINUX, _NOT_LINUX), (IS_WINDOWS, _WINDOWS), (IS_WINE, _WINE))
    for reason, names in (table.items() if applies else ())
    for name in names
}


def find_skip_reason(item):
    """Return why the pytest `item` cannot apply on this system, or None."""
    names = (item.path.name, item.name.partition("[")[0], item.name)
    return next(filter(None, map(_REASONS_BY_NAME.get, names)), None)
