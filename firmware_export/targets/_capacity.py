"""Refusing a policy that a chip cannot hold, with the sizes and what to shrink."""

from pathlib import Path

from ...controller import InputError, Policy, Table
from ..codegen import narrowest_type
from ._target import Chip


def check_flash(policy: Policy, chip: Chip, image_bytes: int | None = None) -> None:
    """Before there is an image, the tables alone are judged. Raises InputError."""
    distinct = {table.values.tobytes(): table for table in policy.tables}.values()
    table_bytes = sum(map(_bytes, distinct))
    if (image_bytes or table_bytes) <= chip.flash_bytes:
        return
    needs = f"its tables take {table_bytes:,} B of flash"
    if image_bytes:
        needs += f", and the code around them {image_bytes - table_bytes:,} B"
    is_mostly_code = image_bytes and image_bytes > 2 * table_bytes
    advice = "Train with fewer tables, tilings or inputs" if is_mostly_code else _shrink(policy)
    if not policy.tables:
        needs, advice = f"its code takes {image_bytes:,} B of flash", "Use fewer states or blocks"
    raise InputError(
        f"the policy does not fit the {chip.name}: {needs}; the chip has "
        f"{chip.flash_bytes:,} B. {advice}."
    )


def link_if_it_fits(
    policy: Policy, chip: Chip, folder: Path, image: str, main_object: str, *others: str
) -> str:
    """Raises InputError."""
    check_flash(policy, chip, chip.flash_used(folder, main_object))  # far too much does not link
    chip.link(folder, image, [main_object, *others])
    check_flash(policy, chip, chip.flash_used(folder, image))
    return image


def check_ram(chip: Chip, ram_bytes: int, spare_bytes: int) -> None:
    if not spare_bytes:
        raise InputError(
            f"the policy does not fit the {chip.name}: a step takes at least {ram_bytes:,} B of "
            f"RAM, beside its signals; the chip has {chip.ram_bytes:,} B. Use fewer levels, "
            "inputs, states or samples of delay."
        )


def _bytes(table: Table) -> int:
    return table.values.size * narrowest_type(table.values).itemsize


def _shrink(policy: Policy) -> str:
    largest, count = max(policy.tables, key=_bytes), len(policy.tables)
    if largest.hashing:
        factors, remedies = [f"{largest.hashing.slots:,} hashed slots"], ["slots"]
    else:
        factors = [f"{axis.size} for {axis.input}" for axis in largest.axes]
        remedies = [f"cells for {max(largest.axes, key=lambda axis: axis.size).input}", "inputs"]
    if largest.columns > 1:
        factors.append(f"{largest.columns} levels")
        remedies.append("levels")
    if count > 1:
        remedies.append("tables or tilings")
    which = f"The largest of its {count} tables" if count > 1 else "Its table"
    return (
        f"{which} takes {_bytes(largest):,} B, as {' x '.join(factors)}: train with fewer "
        f"{', or fewer '.join(remedies)}"
    )
