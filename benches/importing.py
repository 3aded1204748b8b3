"""Times `import` on generated Rakuten exports in Shift_JIS: into a new database, and then once more."""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

FILES = 3
HEADER = (
    "注文番号,ステータス,注文日時,商品合計金額,消費税合計,送料合計,店舗発行クーポン利用額,注文者姓,注文者名,"
    "注文者住所都道府県,注文者住所それ以降の住所,注文者メールアドレス,商品名,商品番号,単価,個数,税込別\n"
)


def write_export(path: Path, lines: int, seed: int, is_scattered: bool) -> None:
    rng, written, start = random.Random(seed), 0, datetime(2024, 1, 1)
    with path.open("w", encoding="cp932") as file:
        file.write(HEADER)
        while written < lines:
            items = [(rng.randrange(5000), rng.randint(1, 3)) for _ in range(rng.choice((1, 1, 1, 2, 3)))]
            at, goods = start + timedelta(days=1095 * written / lines), sum((p + 100) * q for p, q in items)
            number = f"249-{rng.getrandbits(70):022}" if is_scattered else f"100000-{at:%Y%m%d}-{written:010}"
            order = (
                f"{number},{rng.choice((500, 500, 700, 900))},{at:%Y/%m/%d %H:%M:%S},{goods},0,"
                f"600,{rng.choice((0, 0, 100))},佐藤,葵,{rng.choice(('東京都', '大阪府', '北海道'))},架空町1-2-3,"
                f"buyer{rng.randrange(lines // 4)}@example.com"
            )
            file.writelines(f"{order},お茶の詰め合わせ {p} 送料無料,SKU-{p},{p + 100},{q},1\n" for p, q in items)
            written += len(items)


def timed_import(binary: Path, export: Path) -> tuple[float, float]:
    """Seconds, and peak MiB."""
    command: list[str | Path] = [binary, "--home", "home", "--db", export.with_suffix(".db"), "import", export]
    os.sync()
    with export.open("rb") as file, open(os.devnull, "wb") as nowhere:
        shutil.copyfileobj(file, nowhere)  # Into the page cache, whatever its size and age.
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=export.parent, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lines", type=int, nargs="+")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scatter", action="store_true", help="order numbers in no order, as Amazon's are")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parent.parent / "target/release/ec-orders-mcp")
    args = parser.parse_args()
    print("| Lines | Into | Median seconds | Range | Peak MiB |\n|---|---|---|---|---|")
    for lines in args.lines:
        with tempfile.TemporaryDirectory() as folder:
            exports = [Path(folder, f"{number}.csv") for number in range(FILES)]
            for number, export in enumerate(exports):
                write_export(export, lines, args.seed + number, args.scatter)
            for into in ("a new database", "the same again"):
                seconds, peaks = zip(*(timed_import(args.binary.resolve(), export) for export in exports), strict=True)
                spread = f"{statistics.median(seconds):.2f} | {min(seconds):.2f} to {max(seconds):.2f}"
                print(f"| {lines:,} | {into} | {spread} | {max(peaks):.0f} |")


if __name__ == "__main__":
    main()
