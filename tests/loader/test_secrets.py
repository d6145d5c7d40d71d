import pytest

from loader.secrets import without_logins


@pytest.mark.parametrize(
    "url",
    [
        "jdbc:postgresql://h/d?ssl=true&password=<ab;cd>&x=1",
        "jdbc:postgresql://h/d?sslpassword=<ab>",
        "jdbc:sqlserver://h;password=<{ab;}}cd}>;x=1",
        "jdbc:db2://h/d:password=<ab>;x=1",
        "jdbc:oracle:thin:me/<ab>@//h:1/s",
        "https://me:<ab>@h/path?token=<cd>",
    ],
)
def test_a_password_in_a_url_is_masked_whole(url):
    before, *others = url.split("<")
    assert without_logins(url.replace("<", "").replace(">", "")) == "***".join(
        [before, *(o.partition(">")[2] for o in others)]
    )
