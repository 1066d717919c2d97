"""Talking to an identity provider. These calls block, and believe nothing: `flow` checks what they bring."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol, cast

from authlib.integrations.base_client import OAuthError
from authlib.integrations.requests_client import OAuth2Session
from keycloak import KeycloakError, KeycloakOpenID

from services.identity.sign_in_errors import Refusal, SignInFailed
from services.identity.sso.settings import SsoSettings

Json = dict[str, Any]

_TIMEOUT_SECONDS = 5
_KEYCLOAK_ISSUER = re.compile(r"(?P<server>.+)/realms/(?P<realm>[^/]+)/?")


class Provider(Protocol):
    def metadata(self) -> Json: ...

    def keys(self, metadata: Json) -> Json: ...

    def redeem(self, metadata: Json, code: str, verifier: str, redirect_uri: str) -> Json: ...

    def userinfo(self, metadata: Json, access_token: str) -> Json: ...


def provider_for(settings: SsoSettings) -> Provider:
    if found := _KEYCLOAK_ISSUER.fullmatch(settings.issuer):
        return Keycloak(settings, settings.internal_url or found["server"], found["realm"])
    return Discovered(settings)


class Keycloak:
    def __init__(self, settings: SsoSettings, server_url: str, realm: str) -> None:
        self._settings = settings
        self._server_url = server_url.rstrip("/") + "/"
        self._realm = realm

    def metadata(self) -> Json:
        with self._client() as client:
            return client.well_known()

    def keys(self, metadata: Json) -> Json:
        with self._client() as client:
            return client.certs()

    def redeem(self, metadata: Json, code: str, verifier: str, redirect_uri: str) -> Json:
        with self._client() as client:
            return client.token(
                grant_type="authorization_code", code=code, code_verifier=verifier, redirect_uri=redirect_uri
            )

    def userinfo(self, metadata: Json, access_token: str) -> Json:
        with self._client() as client:
            return cast(Json, client.userinfo(access_token))

    @contextmanager
    def _client(self) -> Iterator[KeycloakOpenID]:
        # One for each call, because the client keeps a call's headers on itself.
        client_id, secret = self._settings.client_id, self._settings.client_secret
        try:
            yield KeycloakOpenID(
                self._server_url, self._realm, client_id, secret, timeout=_TIMEOUT_SECONDS, max_retries=0
            )
        except KeycloakError as error:
            refusal = Refusal.SSO_REFUSED if error.response_code in (400, 401, 403) else Refusal.SSO_UNAVAILABLE
            raise SignInFailed(refusal, f"{self._server_url}: {str(error)[:200]}") from error
        except (TypeError, ValueError) as error:
            raise SignInFailed(Refusal.SSO_UNAVAILABLE, f"{self._server_url} did not answer in JSON") from error


class Discovered:
    """Any provider that publishes a discovery document: Entra, Okta, Dex and the like."""

    def __init__(self, settings: SsoSettings) -> None:
        self._settings = settings

    def metadata(self) -> Json:
        return self._get(self._settings.issuer.rstrip("/") + "/.well-known/openid-configuration")

    def keys(self, metadata: Json) -> Json:
        return self._get(metadata["jwks_uri"])

    def redeem(self, metadata: Json, code: str, verifier: str, redirect_uri: str) -> Json:
        methods = metadata.get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
        method = "client_secret_post" if "client_secret_basic" not in methods else None
        with self._client(method) as client:
            url = metadata["token_endpoint"]
            return dict(client.fetch_token(url, code=code, code_verifier=verifier, redirect_uri=redirect_uri))

    def userinfo(self, metadata: Json, access_token: str) -> Json:
        return self._get(metadata["userinfo_endpoint"], {"Authorization": f"Bearer {access_token}"})

    def _get(self, url: str, headers: dict[str, str] | None = None) -> Json:
        with self._client() as client:
            response = client.request("GET", url, headers=headers, withhold_token=True)
            response.raise_for_status()
            return dict(response.json())

    @contextmanager
    def _client(self, auth_method: str | None = None) -> Iterator[OAuth2Session]:
        client_id, secret = self._settings.client_id, self._settings.client_secret
        try:
            with OAuth2Session(client_id, secret, auth_method, default_timeout=_TIMEOUT_SECONDS) as client:
                yield client
        except OAuthError as error:
            raise SignInFailed(Refusal.SSO_REFUSED, str(error)[:200]) from error
        except (OSError, TypeError, ValueError) as error:
            raise SignInFailed(Refusal.SSO_UNAVAILABLE, f"{self._settings.issuer}: {str(error)[:200]}") from error
