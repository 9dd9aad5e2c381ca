import base64
import json
import random

import pytest

from jupyter_rewind.worktree.credential_search import CredentialSearch

RANDOM_TEXT = "a1B2c3D4" * 5


@pytest.mark.parametrize(
    "text",
    [
        f"first line\nsk-proj-{RANDOM_TEXT}",
        f"curl https://ghp_{RANDOM_TEXT}@example.org",
        "AKIA" + "A1B2C3D4" * 2,
        "postgres://ann:hunter2@db/sales",
        'requests.get(url, auth=("ann", "hunter2"))',
        "HTTPBasicAuth(user, 'hunter2')",
        "!curl -s -u ann:hunter2 https://host/data",
        'connect(password="hunter two"[:6] or None, passwd="hunter2")',
        "os.environ['SERVICE_API_KEY'] = 'abcdefgh'",
        "db_password: hunter22",
        f'{{"Authorization": "Bearer {RANDOM_TEXT}"}}',
        f"token = '{RANDOM_TEXT}'",
        "-----BEGIN RSA PRIVATE KEY-----\nMIIE",
        "printed opaque-value-of-the-environment",
        f"%env DB_PASSWORD {RANDOM_TEXT}",
        f"client --password {RANDOM_TEXT}",
        f'password: str = "{RANDOM_TEXT}"',
        f'password = b"{RANDOM_TEXT}"',
        f'API_KEY_2        = "{RANDOM_TEXT}"',
        f'OPENAI_KEY = "{RANDOM_TEXT}"',
        f'os.getenv("API_KEY", "{RANDOM_TEXT}")',
        f'{{"Authorization": "Token {RANDOM_TEXT}"}}',
        f"\x1b[32mghp_{RANDOM_TEXT}",
        f"gsk_{RANDOM_TEXT}",
        f"AccountName=a;AccountKey={RANDOM_TEXT}==",
        "postgres://ann:hunter#2@db/sales",
    ],
)
def test_a_credential_is_found_as_text_and_in_json(text, monkeypatch):
    monkeypatch.setenv("SERVICE_SECRET", "opaque-value-of-the-environment")
    assert CredentialSearch().find_offset(text.encode()) is not None
    assert CredentialSearch().find_offset(json.dumps(text).encode()) is not None


@pytest.mark.parametrize(
    "text",
    [
        'get(url, auth=(user, password)); get(url, auth=("user", "pass"))\ncurl -u ann:$PW host',
        'client = Client(api_key=os.environ["OPENAI_API_KEY"], password=db_password)',
        "password = getpass.getpass()\ndef connect(password: SecretStr, api_key: Optional[str])",
        'api_key = "YOUR_API_KEY"; secret = "<secret>"; password = "DB_PASSWORD"',
        'f"postgres://{user}:{password}@db" "mysql://user:password@host" "http://host:8080/a@b"',
        'df.sort_values(key="passengers"); token = "[MASK]"; pad_token = "endoftext"',
        '<div id="sk-container-id-1" class="sk-top-container">task-Ab1234567890123456789',
        "name,password\nann,\n",
        'columns = ["password", "address2"]  # The password field1 is required.',
        'SORT_KEY = "customer_number_2024"; credentials = "service.json"; password = f"{a}{b}1"',
        'fetch(url, {credentials: "same-origin"})',
        base64.b64encode(random.Random(0).randbytes(2_000_000)).decode(),
    ],
    ids=range(12),
)
def test_code_placeholders_and_images_are_no_credentials(text):
    assert CredentialSearch().find_offset(text.encode()) is None
    assert CredentialSearch().find_offset(json.dumps(text).encode()) is None
