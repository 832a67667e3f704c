"""From a config file and its command-line overrides to recipes. `ConfigDict` goes no further than this."""

import ast
import dataclasses
import pathlib
import runpy
from collections.abc import Sequence
from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_flags import config_path

from ephris_jax.config import ModelConfig
from ephris_jax.errors import EphrisError
from ephris_jax.prior.sample import Bucket, PriorConfig
from ephris_jax.training.recipe import Recipe

_SHARED_BY_STAGES = ("model", "seed", "dtype", "licence")


def choose(recipes: dict[str, Recipe], name: str) -> Recipe:
    if name not in recipes:
        raise EphrisError(f"the config has no variant {name!r}; choose from {', '.join(recipes)}")
    return recipes[name]


def to_config(recipe: Recipe, stage1: Recipe | None = None) -> ConfigDict:
    """What a config file returns. Stage 2 holds stage 1 as `config.stage1`, less the fields that they share."""
    config = _as_editable(recipe)
    if stage1 is not None:
        config.stage1 = to_config(stage1)
        for name in _SHARED_BY_STAGES:
            if getattr(stage1, name) != getattr(recipe, name):
                raise EphrisError(f"both stages must have the same {name}")
            del config.stage1[name]
    return config


def load_recipes(reference: str, overrides: Sequence[str] = ()) -> list[Recipe]:
    """Reads `FILE[:SIZE]`, applies each `field=value`, and returns the stages in order."""
    file, *size = reference.split(":", 1)
    path = pathlib.Path(file)
    if not path.exists() and path.parent.name == "configs" and len(path.parts) == 2:
        path = pathlib.Path(__file__).parents[1] / path
    if not path.is_file():
        raise EphrisError(f"there is no config file {file}; try configs/stage2.py:tiny")
    try:
        config = runpy.run_path(str(path))["get_config"](*size)
        for override in overrides:
            _override(config, override)
        fields = dict(config)
        stage1 = fields.pop("stage1", None)
        earlier = [] if stage1 is None else [{name: fields[name] for name in _SHARED_BY_STAGES} | dict(stage1)]
        recipes = [_to_recipe(stage) for stage in (*earlier, fields)]
    except EphrisError:
        raise
    except Exception as error:  # the file is the user's own code
        raise EphrisError(f"{file} does not give a config through get_config(): {error!r}") from error
    if earlier and [recipe.stage for recipe in recipes] != [1, 2]:
        raise EphrisError("a config that holds stage1 must have stage=2 and stage1.stage=1")
    return recipes


def _as_editable(value: Any, declared: Any = None) -> Any:
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return ConfigDict({field.name: _as_editable(getattr(value, field.name), field.type) for field in fields})
    if isinstance(value, tuple):
        return tuple(map(_as_editable, value))
    return float(value) if declared is float else value


def _override(config: ConfigDict, override: str) -> None:
    field, equals, text = override.partition("=")
    try:
        current = config_path.get_value(field, config)
    except (LookupError, AttributeError, TypeError, ValueError, SyntaxError) as error:
        raise EphrisError(f"--config.{field} names no field of the config") from error
    if not equals or isinstance(current, ConfigDict) or field.endswith("buckets"):
        raise EphrisError(f"--config.{field} must set one field, as in --config.buckets[0].nodes=512")
    try:
        value = text if isinstance(current, str) else ast.literal_eval(text.title() if type(current) is bool else text)
    except (ValueError, SyntaxError):
        value = None
    if type(value) is not type(current) and (type(current), type(value)) != (float, int):
        raise EphrisError(f"--config.{field} takes a value like {current!r}, not {text!r}")
    config_path.set_value(field, config, value)


def _to_recipe(fields: dict[str, Any]) -> Recipe:
    parts: dict[str, Any] = {
        "model": ModelConfig(**fields["model"]),
        "prior": PriorConfig(**fields["prior"]),
        "buckets": tuple(Bucket(**bucket) for bucket in fields["buckets"]),
    }
    return Recipe(**(fields | parts))
