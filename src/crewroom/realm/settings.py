"""The operator's settings: a command's options, then the environment, then crewroom.toml."""

import tomllib
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from crewroom.actions.connectors.catalogue import AnyConnector
from crewroom.agents.profiles import Budget, Profile
from crewroom.decisions.policy import Rule
from crewroom.kernel import address, home, limits
from crewroom.kernel.errors import Invalid
from crewroom.members.handles import Handle
from crewroom.oidc.provider import Provider
from crewroom.operations.shapes import TableName
from crewroom.realm.alerts import Alerts
from crewroom.speech.transcribing import Transcriber
from crewroom.webhooks.destinations import Outgoing


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CREWROOM_", env_ignore_empty=True, extra="forbid", str_strip_whitespace=True
    )

    home: Path
    database: str = Field("", description="A PostgreSQL URL. By default, SQLite in the home.")
    host: str = Field(address.LOOPBACK, description="Any but loopback needs public_url.")
    port: int = Field(address.PORT, ge=0, le=65535, description="0 picks a free one.")
    public_url: str = Field("", description="Where others reach the realm, such as a TLS proxy.")
    write_rate: float = Field(
        limits.WRITE_RATE, ge=0, description="Writes a second for each credential; 0 is no limit."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="debug logs every request."
    )
    vault_key: str = Field("", repr=False, description="By default, vault.key in the home.")
    connectors: dict[TableName, AnyConnector] = Field({}, description="See connectors.md.")
    policy: list[Rule] = Field([], description="See connectors.md.")
    profiles: dict[TableName, Profile] = Field({}, description="See hosted.md.")
    budgets: list[Budget] = Field([], description="See hosted.md.")
    alerts: dict[Handle, Alerts] = Field({}, description="See attention.md.")
    webhooks: Outgoing = Field(default_factory=Outgoing, description="See webhooks.md.")
    oidc: Provider | None = Field(None, description="See credentials.md.")
    speech: Transcriber | None = Field(None, description="See web.md.")

    @field_validator("public_url")
    @classmethod
    def _origin_only(cls, typed: str) -> str:
        if not typed:
            return typed
        url = urlsplit(typed.lower().rstrip("/"))
        if url.scheme not in ("http", "https") or not url.hostname or url.path or url.username:
            raise ValueError(
                "give a scheme and a host and no path, such as https://crew.example.org"
            )
        usual = url.port == {"http": 80, "https": 443}[url.scheme]  # browsers leave that port out
        return f"{url.scheme}://{url.netloc.rpartition(':')[0] if usual else url.netloc}"

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: Any,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        from_file: Any = lambda: _read(init_settings.init_kwargs["home"] / home.SETTINGS)  # noqa: E731
        return init_settings, env_settings, from_file

    @property
    def database_url(self) -> str:
        return self.database or f"sqlite:///{self.home / home.DATABASE}"


def load_settings(folder: str | Path | None = None, **options: Any) -> Settings:
    given = {name: value for name, value in options.items() if value not in (None, "")}
    try:
        return Settings(home=home.find_home(folder), **given)
    except ValidationError as error:
        raise Invalid(_describe(error)) from None


def _describe(error: ValidationError) -> str:
    # A mistyped name also leaves the right one missing, and is the better thing to say.
    fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    steps = [str(step) for step in fault["loc"]]
    if steps[0] == "connectors":
        del steps[2:3]  # the connector's kind
    name = ".".join(steps)
    if fault["type"] == "extra_forbidden":
        return f"{home.SETTINGS} has no setting {name!r}. The reference lists those that it has."
    places = (
        home.SETTINGS if steps[1:] else f"the option, CREWROOM_{name.upper()} and {home.SETTINGS}"
    )
    cause = fault["msg"].removeprefix("Value error, ")
    return f"The setting {name} is wrong: {cause}. Check {places}."


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise Invalid(f"{path} cannot be read ({error}). Save it as TOML, in UTF-8.") from None
