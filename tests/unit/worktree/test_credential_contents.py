import pytest

from jupyter_rewind.worktree.credential_contents import CredentialContent

SECRET = "violet-anchor-meadow"
ENV = f"# Local\nDB_HOST=db.example.org\nDB_USER=analyst\nDB_PASSWORD={SECRET}\n"


@pytest.mark.parametrize(
    "text",
    [
        ENV,
        f"export DB_PASSWORD='{SECRET}' # staging",
        f"# OLD_API_KEY = {SECRET}",
        f"DATABASE_URL=postgresql://analyst:{SECRET}@db/sales",
        f'{{"user":"analyst","login":{{"password":"{SECRET}"}}}}',
        f"[default]\naws_secret_access_key = {SECRET}",
        f"db:\n  password: {SECRET}",
        f"machine db login analyst password {SECRET}",
        f"db:5432:*:analyst:{SECRET}",
        f"//registry.example.org/:_authToken={SECRET}",
        f"{SECRET}\n",
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_secret_is_read_from_each_format(text, encoding, newline):
    data = text.replace("\n", newline).encode(encoding)
    assert CredentialContent.parse_file(data).secrets == {SECRET}


def test_password_of_only_letters_is_a_secret():
    assert CredentialContent.parse_file(b"MYSQL_PWD=correcthorse").secrets == {"correcthorse"}


def test_defaults_placeholders_and_identifiers_are_not_secrets():
    data = b"""POSTGRES_PASSWORD=postgres
        API_KEY=your-api-key-goes-here
        AUTH_TOKEN=${OTHER_TOKEN}
        SHEET_ID=1BxiMVs0XRA5nFMdKvBdBZjg
        GOOGLE_APPLICATION_CREDENTIALS=keys/service-2024.json
        SSH_KEY=~/.ssh/id_ed25519
        SORT_KEY=order_created_date
        password = os.environ["DB_PASSWORD"]
        MODEL=text-embedding-3-small"""
    assert CredentialContent.parse_file(data).secrets == set()


@pytest.mark.parametrize(
    ("text", "is_copy"),
    [
        (ENV.replace("analyst", "admin").replace("\n", "\r\n"), True),
        (ENV + "A long note that someone appended to the copy. " * 5, True),
        (f"DB_PASSWORD={SECRET}", True),
        (ENV.replace(SECRET, ""), False),
        (f"import psycopg\nconnection = psycopg.connect(password='{SECRET}')", False),
    ],
)
def test_copy_has_a_secret_and_resembles_its_original(text, is_copy):
    assert CredentialContent.parse_file(ENV.encode()).is_copied_in(text, "copy") == is_copy


LONG_TOKEN = "9f8e7d6c5b4a3928" * 10
POSTGRES_ENV = "POSTGRES_USER=analyst\nPOSTGRES_PASSWORD=postgres\n"
ACTIVATION = "source .venv/bin/activate\n"


@pytest.mark.parametrize(
    ("original", "path", "text", "is_copy"),
    [
        (f"API_KEY={LONG_TOKEN}", "call.py", f"import ai\nai.ask(key='{LONG_TOKEN}')", False),
        (f"API_KEY={LONG_TOKEN}", "run", f"#!/bin/sh\nAPI_KEY={LONG_TOKEN}\nmake all", False),
        (f"API_KEY={LONG_TOKEN}", "env.sh", f"API_KEY={LONG_TOKEN}\n", True),
        (ACTIVATION, "run.sh", f"{ACTIVATION}python app.py", False),
        (ACTIVATION, "notes.txt", f"{ACTIVATION}make", False),
        (ACTIVATION, "envrc.bak", f"# Backup\n{ACTIVATION}", True),
        (POSTGRES_ENV, "compose.yml", "env:\n" + POSTGRES_ENV.replace("POST", "- POST"), False),
        (POSTGRES_ENV, "env.bak", POSTGRES_ENV.replace("analyst", "admin"), True),
    ],
    ids=range(8),
)
def test_file_that_shares_a_setting_is_not_a_copy(original, path, text, is_copy):
    assert CredentialContent.parse_file(original.encode()).is_copied_in(text, path) == is_copy


def test_code_in_a_credential_directory_has_only_named_secrets():
    text = f"FROM python@sha256:{LONG_TOKEN[:64]}\nRUN pip install pandas\n"
    path = ".docker/Dockerfile"
    assert not CredentialContent.parse_file(text.encode(), path).is_copied_in(text, "Dockerfile")
    assert CredentialContent.parse_file(text.encode(), ".env.sh").secrets == {LONG_TOKEN[:64]}
    data = f"{text}ENV DB_PASSWORD={SECRET}".encode()
    assert CredentialContent.parse_file(data, path).secrets == {SECRET}


def test_template_without_a_secret_is_not_a_copy():
    content = CredentialContent.parse_file(data := b"POSTGRES_PASSWORD=postgres")
    assert content.is_copied_in(data.decode(), "env.bak")
    assert not content.is_copied_in(data.decode(), ".env.example")
