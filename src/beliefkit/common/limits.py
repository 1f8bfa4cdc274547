"""All input limits. Each is far above normal use, and input that exceeds one is rejected entirely."""

NAME_BYTES = 1_000
"""Bytes in an entity, key, source, agent, namespace or request id. Two must fit in one index entry."""

VALUE_BYTES = 1_000_000
"""Bytes in a value, or in metadata, written as JSON."""

ADDED_MEMBERS = 200
"""Values in a list that `also` adds, or adds to."""

BATCH = 10_000
"""Claims in one `write_many`, or facts in one `read_many`."""

SUMMARY_LENGTH = 10_000
"""Characters in a summary."""

NESTING = 32
"""Levels of arrays and objects in a value, in metadata or in a line of JSON."""

SAME_PAIRS = 10_000
"""Pairs of spellings in one key's `--same`."""

QUERY_LENGTH = 10_000
"""Characters in a search query."""

SEARCH_RESULTS = 1_000
"""Results of one search."""

FILE_BYTES = 1_000_000_000
"""Bytes in an input table, other than a claims export."""

IMPORT_USERS = 5_000
"""Users in a file from another memory product. On PostgreSQL each takes a lock."""

ANSWER_LENGTH = 20_000
"""Characters in the answer that the grader matches against a trial's values."""

COLUMNS = 16_384
"""Columns in a table, which is also the limit in Excel."""

TITLE_ROWS = 100
"""Rows with text above a table's header."""

CONCURRENCY = 1024
"""Concurrent calls to a model."""

SYSTEM_LENGTH = 100_000
"""Characters in the system prompt of a SoBA run."""

SOBA_FACTS = 10_000
"""Facts in a SoBA suite, generated or read from a file, times its `--repeats`."""

SOBA_REPEATS = 100
"""Repetitions of one SoBA trial."""

FACT_TEXT_LENGTH = 2_000
"""Characters in a cell of a SoBA facts file: a question, a value or a list of aliases."""

SHEET_CELLS = 50_000_000
"""Cells from the top left corner of an .xlsx sheet to its last filled row and column."""

EMPTY_CELLS = 100
"""Empty cells for each filled one, once a workbook has 2 million cells, or another table 50 million."""

UNPACKING = 200
"""Compression ratio of a workbook or an archive, beyond the first 20 MB."""

REMEMBER_LENGTH = 20_000
"""Characters in a text or a user's message to remember."""

REMEMBER_MESSAGES = 200
"""Messages in one call of `remember`."""

REMEMBER_CLAIMS = 200
"""Claims that a model may extract from one text."""

B3_CASES = 10_000
"""Cases in each family of a B3 run, and repeats of its arbiter study."""

BODY_BYTES = 8_000_000
"""Bytes in the body of an HTTP request."""

BODY_CONTAINERS = 500_000
"""Opening brackets and braces in the JSON body of a request. Parsed, each takes about 80 bytes."""

REPLY_LENGTH = 64_000_000
"""Characters of JSON in the beliefs, periods or verdicts of one HTTP or MCP reply, other than an export."""

MODEL_TIMEOUT_SECONDS = 120
"""Seconds that an HTTP request may wait for each reply of the server's model."""

HEAD_BYTES = 1_000_000
"""Bytes in the URL and headers of an HTTP request."""

WAITING_REQUESTS = 1_000
"""Queued reads, or queued writes, of one namespace in one server process."""

WAITING_BYTES = 250_000
"""Bytes of a queued request body that count as one additional request."""

REQUEST_RATE = 2_000
"""Requests a second from one token to one server process, unless `serve --rate-limit` says otherwise."""

BURST_SECONDS = 5
"""Seconds of its rate limit that an idle caller may send in one burst."""

FAILED_SIGN_IN_RATE = 100
"""Requests a second from one address with no valid token."""

LINK_DEPTH = 10
"""Depth of a traversal of links or keys from an entity."""

CONTEXT_TOKENS = 100_000
"""The budget of one `context`, in model tokens."""

CONTEXT_ABOUT = 30
"""Entities that one `context` may be `about`."""

LINKS_WALKED = 10_000
"""Links that a traversal of more than one step may visit."""

PREMISES = 100
"""Facts in the `depends_on` of one claim."""

CONSTRAINTS = 200
"""Constraints in a namespace, including those that schemas declare."""

CONDITION_LENGTH = 500
"""Characters in a condition, or in a path step, of a constraint."""
