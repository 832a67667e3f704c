"""Writes products.csv and bought_together.csv beside this file: an invented catalogue with a third of it labelled."""

import csv
from pathlib import Path

import numpy as np

NOUNS = {
    "garden": ["hose", "trowel", "planter", "shears", "sprinkler", "rake"],
    "kitchen": ["kettle", "whisk", "skillet", "grater", "ladle", "colander"],
    "office": ["stapler", "binder", "notebook", "marker", "easel", "shredder"],
}
SHARED_NOUNS = ["box", "basket", "lamp", "mat", "rack", "scissors", "stool", "tray"]
STYLES = ["compact", "folding", "heavy", "large", "light", "plain", "small", "sturdy"]
COLOURS = ["black", "blue", "green", "grey", "red", "white"]
MATERIALS = ["wood", "steel", "plastic", "paper"]
MATERIAL_SHARES = [[0.4, 0.3, 0.3, 0.0], [0.15, 0.55, 0.25, 0.05], [0.1, 0.15, 0.4, 0.35]]
NUM_PRODUCTS = 240


def write(name: str, header: list[str], rows: list) -> None:
    with Path(__file__).with_name(name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def main() -> None:
    random = np.random.default_rng(4)
    departments = random.choice(3, NUM_PRODUCTS, p=[0.35, 0.45, 0.2])
    skus = [f"P-{number:04}" for number in np.sort(random.choice(9000, NUM_PRODUCTS, replace=False))]
    products = []
    for sku, department in zip(skus, departments, strict=True):
        name = list(NOUNS)[department]
        noun = random.choice(NOUNS[name] if random.random() < 0.5 else SHARED_NOUNS)
        title = f"{random.choice(STYLES)} {random.choice(COLOURS)} {noun}"
        price = f"{random.lognormal([3.4, 3.0, 2.3][department], 0.6):.2f}" if random.random() < 0.92 else ""
        material = random.choice(MATERIALS, p=MATERIAL_SHARES[department])
        added = np.datetime64("2024-01-01") + random.integers(700)
        in_stock = "true" if random.random() < 0.8 else "false"
        products.append([sku, title, price, material, added, in_stock, name if random.random() < 1 / 3 else ""])
    write("products.csv", ["sku", "title", "price", "material", "added", "in_stock", "department"], products)

    pairs = set()
    for first in random.integers(NUM_PRODUCTS, size=2 * NUM_PRODUCTS):
        alike = np.flatnonzero(departments == departments[first])
        second = random.choice(alike if random.random() < 0.7 else NUM_PRODUCTS)
        if first != second:
            pairs.add((skus[min(first, second)], skus[max(first, second)]))
    write("bought_together.csv", ["source", "target"], sorted(pairs))


if __name__ == "__main__":
    main()
