// Generated from docs/openapi.json by `npm run generate`. Do not edit.

export interface Endpoints {
  checkpoints: { request: CheckpointsRequest; response: CheckpointInfo[]; error: ErrorResponse };
  checkpoint: {
    request: CheckpointDetailsRequest;
    response: CheckpointDetails;
    error: ErrorResponse;
  };
  thread: { request: DefaultThreadRequest; response: string; error: ErrorResponse };
  cell: { request: CellVersionsRequest; response: CellVersion[]; error: ErrorResponse };
  diff: { request: DiffRequest; response: Result; error: ErrorResponse };
  pin: { request: PinRequest; response: CheckpointInfo; error: ErrorResponse };
  summarize: { request: SummarizeRequest; response: Result; error: ErrorResponse };
  fork: { request: ForkRequest; response: Result; error: ErrorResponse };
  export: { request: ExportRequest; response: BundleResult; error: ErrorResponse };
  import: { request: ImportRequest; response: BundleResult; error: ErrorResponse };
  restore: { request: RestoreRequest; response: Result; error: ErrorResponse };
  revert: { request: RevertRequest; response: Result; error: ErrorResponse };
  'cherry-pick': { request: CherryPickRequest; response: Result; error: ErrorResponse };
  'recover-cells': { request: RecoverCellsRequest; response: Result; error: ErrorResponse };
  undo: { request: UndoRequest; response: Result; error: ErrorResponse };
  redo: { request: RedoRequest; response: Result; error: ErrorResponse };
  'undo-status': { request: UndoStatusRequest; response: UndoStatus; error: ErrorResponse };
  'stale-cells': { request: StaleCellsRequest; response: StaleCell[]; error: ErrorResponse };
  show: { request: ShowRequest; response: TurnDetails; error: ErrorResponse };
  cat: { request: CatRequest; response: ContentPage; error: ErrorResponse };
  load: { request: LoadRequest; response: LoadedVariable; error: ErrorResponse };
  blame: { request: BlameRequest; response: BlameLine[]; error: ErrorResponse };
  trace: { request: TraceRequest; response: Trace; error: ErrorResponse };
  runs: { request: RunsRequest; response: RunInfo[]; error: ErrorResponse };
  'undo-run': { request: UndoRunRequest; response: Result; error: ErrorResponse };
  resume: { request: ResumeRequest; response: Result; error: ErrorResponse };
}
export interface CheckpointsRequest {
  text?: string;
  thread?: string | null;
  path?: string | null;
  runs?: boolean;
  since?: number | null;
  limit?: number | null;
}
export interface CheckpointInfo {
  seq: number;
  time: string;
  kind: 'auto' | 'manual' | 'run' | 'step' | 'tip' | 'turn';
  thread: string;
  parent: number | null;
  prompt: string;
  active: boolean;
  changed?: string;
  outcome?: 'failed' | 'finished' | 'loop' | 'stopped' | 'unknown' | null;
  running?: boolean;
  prompt_id?: string | null;
  failed?: string | null;
  pinned?: boolean;
  label?: string;
  reverted?: boolean;
  match?: SearchMatch | null;
  notebook?: string | null;
  title?: string;
  kind_title?: string;
  thread_title?: string;
}
export interface SearchMatch {
  field: 'changes' | 'label' | 'output' | 'prompt' | 'reply';
  excerpt: string;
}
export interface ErrorResponse {
  message: string;
  error?: string;
  conflicts?: Change[];
  diagnostic?: Diagnostic | null;
}
export interface Change {
  kind: 'cell' | 'file' | 'folder' | 'notebook' | 'variable';
  path: string;
  key: string;
  action: 'added' | 'changed' | 'moved' | 'removed';
  name?: string;
  parts?: string[];
  old?: string | null;
  new?: string | null;
  old_cell?: { [k: string]: unknown } | null;
  new_cell?: { [k: string]: unknown } | null;
  conflict_diagnostic?: Diagnostic | null;
  conflict?: string | null;
  hunks?: Hunk[];
  is_merged?: boolean;
  data?: DataDiff | null;
}
export interface Diagnostic {
  code: string;
  arguments?: { [k: string]: string | number | { [k: string]: unknown } };
}
export interface Hunk {
  key: string;
  line: number;
  their_line: number;
  current: string;
  mine: string;
  theirs: string;
  diagnostic: Diagnostic;
  choice?: 'edited' | 'keep-mine' | 'overwrite' | 'stop';
  is_whole?: boolean;
  before?: string;
  after?: string;
}
export interface DataDiff {
  old_shape?: [number, number] | null;
  new_shape?: [number, number] | null;
  rows_added?: number;
  rows_removed?: number;
  rows_changed?: number;
  rows_reordered?: boolean;
  labels_changed?: boolean;
  columns_reordered?: boolean;
  columns?: ColumnDiff[];
  sample_columns?: string[];
  samples?: SampleRow[];
  omitted?: Diagnostic | null;
  notes?: string[];
}
export interface ColumnDiff {
  name: string;
  old_type: string | null;
  new_type: string | null;
  changed?: number;
  filled?: number;
  nulled?: number;
  old_nulls?: number;
  new_nulls?: number;
  old_name?: string | null;
}
export interface SampleRow {
  label: string;
  old: (string | null)[] | null;
  new: (string | null)[] | null;
}
export interface CheckpointDetailsRequest {
  seq: number;
}
export interface CheckpointDetails {
  prompt: string | null;
  summary_directions: ('from' | 'up-to')[];
  fork_directory: string;
}
export interface DefaultThreadRequest {
  notebook?: string | null;
}
export interface CellVersionsRequest {
  path: string;
  cell: string;
}
export interface CellVersion {
  seq: number;
  prompt: string | null;
  time: string;
  cell: { [k: string]: unknown };
  key: string;
  title?: string | null;
}
export interface DiffRequest {
  seq: number | string;
  other?: number | string | null;
  detail?: boolean;
  paths?: string[];
  folder?: string;
  thread?: string | null;
  notebook?: string | null;
}
export interface Result {
  headline: Diagnostic;
  thread: string;
  summary: string;
  notes: string[];
  seq?: number | null;
  done?: boolean;
  tip?: number | null;
  prompt?: string | null;
  queued?: string[];
  changes?: Change[];
  conflicts?: Change[];
  skipped?: Skipped[];
  variables?: VariableOutcome[];
  commands?: string[];
  diagnostics?: Diagnostic[];
  text?: string | null;
  freed?: number | null;
  token?: string | null;
  complete?: boolean;
  stale_cells?: StaleCell[];
  turn_count?: number;
  packages?: PackageChange[];
  package_commands?: string[];
  changes_conversation?: boolean;
}
export interface Skipped {
  path: string;
  diagnostic: Diagnostic;
  reason: string;
  name?: string;
}
export interface VariableOutcome {
  path: string;
  name: string;
  fate: 'kept' | 'kept live' | 'not covered' | 'removed' | 'restored' | 'unchanged';
  diagnostic: Diagnostic;
  detail: string;
}
export interface StaleCell {
  path: string;
  cell_id: string | null;
  index: number;
  execution_count: number | null;
  diagnostic: Diagnostic;
  reason: string;
}
export interface PackageChange {
  name: string;
  old: string | null;
  new: string | null;
  directory: string;
  diagnostic: Diagnostic;
  summary: string;
}
export interface PinRequest {
  seq: number | string;
  pinned?: boolean | null;
  label?: string | null;
  thread?: string | null;
  notebook?: string | null;
}
export interface SummarizeRequest {
  seq: number | string;
  direction: 'from' | 'up-to';
  focus?: string | null;
  text?: string | null;
  dry_run?: boolean;
  confirm?: boolean;
  thread?: string | null;
  notebook?: string | null;
}
export interface ForkRequest {
  seq: number | string;
  code?: boolean;
  folder?: string | null;
  conflicts?: 'keep-mine' | 'overwrite' | 'stop';
  confirm?: boolean;
  thread?: string | null;
  notebook?: string | null;
  token?: string | null;
}
export interface ExportRequest {
  path: string;
  thread?: string | null;
  notebook?: string | null;
  overwrite?: boolean;
  variables?: boolean;
  exclude?: string[];
  allow_credentials?: boolean;
}
export interface BundleResult {
  headline: Diagnostic;
  thread: string;
  path: string;
  seqs: number[];
  bytes: number;
  summary: string;
  notes: string[];
  diagnostics?: Diagnostic[];
}
export interface ImportRequest {
  path: string;
  trust?: boolean;
  folder?: string;
}
export interface RestoreRequest {
  seq: number | string;
  exclude?: string[];
  conflicts?: 'keep-mine' | 'overwrite' | 'stop';
  choices?: { [k: string]: 'keep-mine' | 'overwrite' | 'stop' };
  hunk_texts?: { [k: string]: string };
  dry_run?: boolean;
  detail?: boolean;
  token?: string | null;
  code?: boolean;
  conversation?: boolean;
  everything?: boolean;
  only?: string[];
  lesson?: string | null;
  confirm?: boolean;
  folder?: string;
  thread?: string | null;
  spare?: string | null;
  notebook?: string | null;
  include?: string[];
}
export interface RevertRequest {
  seq: number | string;
  exclude?: string[];
  conflicts?: 'keep-mine' | 'overwrite' | 'stop';
  choices?: { [k: string]: 'keep-mine' | 'overwrite' | 'stop' };
  hunk_texts?: { [k: string]: string };
  dry_run?: boolean;
  detail?: boolean;
  token?: string | null;
  only?: string[];
  confirm?: boolean;
  folder?: string;
  thread?: string | null;
  notebook?: string | null;
  spare?: string | null;
}
export interface CherryPickRequest {
  seq: number | string;
  exclude?: string[];
  conflicts?: 'keep-mine' | 'overwrite' | 'stop';
  choices?: { [k: string]: 'keep-mine' | 'overwrite' | 'stop' };
  hunk_texts?: { [k: string]: string };
  dry_run?: boolean;
  detail?: boolean;
  token?: string | null;
  only?: string[];
  confirm?: boolean;
  folder?: string;
  thread?: string | null;
  notebook?: string | null;
  spare?: string | null;
}
export interface RecoverCellsRequest {
  notebook: string;
  exclude?: string[];
  conflicts?: 'keep-mine' | 'overwrite' | 'stop';
  choices?: { [k: string]: 'keep-mine' | 'overwrite' | 'stop' };
  hunk_texts?: { [k: string]: string };
  dry_run?: boolean;
  detail?: boolean;
  token?: string | null;
  unless_saved?: boolean;
  confirm?: boolean;
}
export interface UndoRequest {
  exclude?: string[];
  conflicts?: 'keep-mine' | 'overwrite' | 'stop';
  choices?: { [k: string]: 'keep-mine' | 'overwrite' | 'stop' };
  hunk_texts?: { [k: string]: string };
  dry_run?: boolean;
  detail?: boolean;
  token?: string | null;
  thread?: string | null;
  notebook?: string | null;
  confirm?: boolean;
  spare?: string | null;
  tip?: number | null;
}
export interface RedoRequest {
  exclude?: string[];
  conflicts?: 'keep-mine' | 'overwrite' | 'stop';
  choices?: { [k: string]: 'keep-mine' | 'overwrite' | 'stop' };
  hunk_texts?: { [k: string]: string };
  dry_run?: boolean;
  detail?: boolean;
  token?: string | null;
  thread?: string | null;
  notebook?: string | null;
  confirm?: boolean;
  spare?: string | null;
  tip?: number | null;
}
export interface UndoStatusRequest {
  thread?: string | null;
  notebook?: string | null;
}
export interface UndoStatus {
  thread: string;
  undo?: OperationInfo | null;
  redo?: OperationInfo | null;
}
export interface OperationInfo {
  kind:
    | 'cherry-pick'
    | 'clear'
    | 'recover-cells'
    | 'redo'
    | 'restore'
    | 'resume'
    | 'revert'
    | 'rollback'
    | 'summarize'
    | 'undo'
    | 'undo-run';
  tip: number;
  seq: number | null;
  description: Diagnostic;
  summary: string;
}
export interface StaleCellsRequest {
  path?: string | null;
}
export interface ShowRequest {
  rev: number | string;
  thread?: string | null;
  notebook?: string | null;
}
export interface TurnDetails {
  seq: number;
  time: string;
  kind: 'auto' | 'manual' | 'run' | 'step' | 'tip' | 'turn';
  thread: string;
  prompt: string;
  notes: string[];
  reply?: string;
  outcome?: 'failed' | 'finished' | 'loop' | 'stopped' | 'unknown' | null;
  running?: boolean;
  changed?: string;
  commands?: string[];
  changes?: Change[];
  skipped?: Skipped[];
  diagnostics?: Diagnostic[];
  packages?: PackageChange[];
  package_commands?: string[];
}
export interface CatRequest {
  rev: number | string;
  path: string;
  cursor?: number;
  folder?: string;
  thread?: string | null;
  notebook?: string | null;
}
export interface ContentPage {
  seq: number;
  path: string;
  data: string;
  size: number;
  next_cursor?: number | null;
}
export interface LoadRequest {
  rev: number | string;
  name: string;
  alias?: string | null;
  notebook?: string | null;
  thread?: string | null;
  dry_run?: boolean;
}
export interface LoadedVariable {
  seq: number;
  notebook: string;
  name: string;
  alias: string;
  summary: string;
  done?: boolean;
}
export interface BlameRequest {
  path: string;
  cell?: string | null;
  folder?: string;
  notebook?: string | null;
}
export interface BlameLine {
  text: string;
  origin: 'initial' | 'turn' | 'unknown' | 'user';
  seq?: number | null;
  prompt?: string | null;
  thread?: string | null;
  time?: string | null;
  line_number?: number | null;
  cell_number?: number | null;
  cell_id?: string | null;
  ambiguous?: boolean;
}
export interface TraceRequest {
  expression: string;
  notebook?: string | null;
  thread?: string | null;
  page_seconds?: number | null;
  exclude?: number[];
  names?: string[];
  start_kernel?: boolean;
}
export interface Trace {
  expression: string;
  notebook: string;
  thread: string;
  points: TracePoint[];
  remaining_count?: number;
  names?: string[];
}
export interface TracePoint {
  seq: number;
  prompt: string;
  value?: string | null;
  error?: string | null;
  number?: number | null;
}
export interface RunsRequest {
  notebook?: string | null;
}
export interface RunInfo {
  number: number;
  time: string;
  notebook: string;
  titles: string[];
  cell_ids: (string | null)[];
  changed: string;
  active: boolean;
  after_seq: number;
}
export interface UndoRunRequest {
  exclude?: string[];
  conflicts?: 'keep-mine' | 'overwrite' | 'stop';
  choices?: { [k: string]: 'keep-mine' | 'overwrite' | 'stop' };
  hunk_texts?: { [k: string]: string };
  dry_run?: boolean;
  detail?: boolean;
  token?: string | null;
  notebook?: string | null;
  count?: number;
  cell?: string | null;
  number?: number | null;
  confirm?: boolean;
}
export interface ResumeRequest {
  exclude?: string[];
  conflicts?: 'keep-mine' | 'overwrite' | 'stop';
  choices?: { [k: string]: 'keep-mine' | 'overwrite' | 'stop' };
  hunk_texts?: { [k: string]: string };
  dry_run?: boolean;
  detail?: boolean;
  token?: string | null;
  notebook?: string | null;
}
