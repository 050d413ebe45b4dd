"""Clients of Alibaba's and Azure's SDKs, and requests that those would not send."""

import base64
import hashlib
import hmac
from contextlib import contextmanager
from email.utils import formatdate

import pytest
from azure.core.exceptions import HttpResponseError
from azure.storage.queue import QueueServiceClient
from mns.account import Account as MnsAccount
from mns.mns_exception import MNSServerException
from mns.queue import QueueMeta

from .support import unique


def plain_url(account):
    return getattr(account.gateway, "plain_url", account.gateway.url)


def mns(account, url=None):
    client = MnsAccount(url or plain_url(account), account.key_id, account.secret, logger=False)
    client.close_log()
    return client


def mns_queue(account, name=None, **settings):
    """With no name, a new one."""
    queue = mns(account).get_queue(name or unique())
    queue.set_encoding(False)
    if not name:
        queue.create(QueueMeta(**settings))
    return queue


@contextmanager
def mns_refused(code):
    with pytest.raises(MNSServerException) as caught:
        yield caught
    assert caught.value.type == code, caught.value.message


def mns_raw(account, method, target, body=b"", date=None, **headers):
    date = date or formatdate(usegmt=True)
    text = f"{method}\n{headers.get('Content-MD5', '')}\n\n{date}\nx-mns-version:2015-06-06\n{target}"
    signature = base64.b64encode(hmac.digest(account.secret.encode(), text.encode(), hashlib.sha1)).decode()
    signed = {"Date": date, "x-mns-version": "2015-06-06", "Authorization": f"MNS {account.key_id}:{signature}"}
    with account.gateway.http() as client:
        return client.request(method, target, content=body, headers={**signed, **headers})


def azure(account, credential=None, url=None, **options):
    url = url or f"{account.gateway.url}/{account.name}"
    return QueueServiceClient(
        url,
        credential or {"account_name": account.name, "account_key": account.secret},
        secondary_hostname=url.split("/")[2].replace(account.name, f"{account.name}-secondary"),
        connection_verify=account.gateway.ca_file or True,
        **{"retry_total": 0, **options},
    )


@contextmanager
def azure_refused(code, status=None):
    with pytest.raises(HttpResponseError) as caught:
        yield
    assert caught.value.error_code == code and status in (None, caught.value.status_code), caught.value.message


def azure_raw(account, method, target, body=b"", **headers):
    """Signed with Shared Key Lite. The target follows the account's name."""
    headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2099-01-01", **headers}
    lines = "".join(sorted(f"{name.lower()}:{value}\n" for name, value in headers.items() if name.startswith("x-ms-")))
    path, _, query = target.partition("?")
    comp = "".join(f"?{pair}" for pair in query.split("&") if pair.startswith("comp="))
    text = f"{method}\n\n\n\n{lines}/{account.name}/{account.name}{path}{comp}"
    signature = base64.b64encode(hmac.digest(base64.b64decode(account.secret), text.encode(), hashlib.sha256)).decode()
    headers["Authorization"] = f"SharedKeyLite {account.name}:{signature}"
    with account.gateway.http() as client:
        return client.request(method, f"/{account.name}{target}", content=body, headers=headers)


def broken_xml(root, field):
    """Bodies that every XML protocol must refuse."""
    wrap = f"<{root}><{field}>{{}}</{field}></{root}>".format
    entities = '<!DOCTYPE a [<!ENTITY x "xx"><!ENTITY y SYSTEM "file:///nonexistent">]>'
    texts = [wrap("a")[:-1], entities + wrap("&x;"), wrap("&#1;"), wrap("a<b>c</b>d"), wrap("<a>" * 10_000), "{}"]
    return [text.encode() for text in texts] + [wrap("\xff").encode("latin-1")]
