"""Files as other programs save them."""

import bz2
import gzip
import io
import lzma
import shlex
import sys
import zipfile

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

from ephris_jax import limits
from ephris_jax.errors import EphrisError
from ephris_jax.readers.files.tables import TableOptions, read_tables

NODES = "id,x,label\n7,0.5,é\n1,1.5,\n100000,2.5,b\n4,3.5,é\n"
EDGES = "source,target\n7,1\n1,100000\n100000,4\n7,100000\n"
BARE = EDGES.partition("\n")[2]
ENDS = [[0, 1, 2, 0], [1, 2, 3, 2]]
ROWS = [["id", "x", "label"], [7.0, 0.5, "é"], [1, 1.5, None], [100000, 2.5, "b"], [4, 3.5, "é"]]


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Each table is a name and its contents, or the contents of a .csv file, or a path beside None."""
    monkeypatch.chdir(tmp_path)

    def save(table, name):
        name, content = table if isinstance(table, tuple) else (name, table)
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def read(nodes=NODES, edges=EDGES, labels=None, **options):
        options = TableOptions(label_file=labels and save(labels, "labels.csv"), **options)
        return read_tables(save(nodes, "nodes.csv"), edges and save(edges, "edges.csv"), options)

    return read


def zipped(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def check(graph, ends=ENDS):
    assert graph.features.table.tolist() == [[0.5], [1.5], [2.5], [3.5]]
    assert (graph.target.class_names, graph.target.codes_by_node(4).tolist()) == (("b", "é"), [1, -1, 0, 1])
    assert (graph.num_nodes, graph.edges.ends.tolist()) == (4, ends)


NODE_TABLES = {
    "windows-1252": NODES.replace(",", ";").encode("cp1252"),
    "utf-16": NODES.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "sep line": "sep=;\n" + NODES.replace(",", ";").replace(".", ","),
    "title": "Report, January\nby Ann\n\n" + NODES,
    "group header": "Who,,What\n" + NODES,
    "padded title": "Report,,\n,,\n" + NODES,
    "title as wide as the table": "Report, January, 2024\n\n" + NODES,
    "title of two words over tabs": "My report\n" + NODES.replace(",", "\t"),
    "comments": '# a 5" disk\n% more, with, commas\n' + NODES.replace("1,1.5", "# one, two, three\n#x\n1,1.5"),
    "header in a comment": "# made by hand\n#" + NODES,
    "spaces, with an empty cell": NODES.replace(",", " "),
    "aligned": 'id       x  label\n7      0.5  é\n1      1.5  ""\n100000 2.5  "b"\n4      3.5  é\n',
    "a separator after each row": NODES.replace("\n", ",\n").replace("label,", "label"),
    "R's row names": '"x" "label"\n"7" 0.5 "é"\n"1" 1.5 ""\n"1e+05" 2.5 "b"\n"4" 3.5 "é"\n',
    "neo4j": NODES.replace("id,x,label", "personId:ID(Person),x:float,label:string"),
    "own id name": NODES.replace("id,", "node,"),
    "xz": ("n.csv.xz", lzma.compress(NODES.encode())),
    "bz2": ("n.csv.bz2", bz2.compress(NODES.encode())),
    "zip": ("n.zip", zipped(**{"a/n.csv": NODES, "__MACOSX/a/._n.csv": "x", "README.txt": "x"})),
    "xlsx": ("n.xlsx", workbook(notes=[["Read me"]], data=[[None, "Report"], [], *([None, *row] for row in ROWS)])),
}


@pytest.mark.parametrize("name", NODE_TABLES)
def test_every_node_table_gives_the_same_graph(read, name):
    check(read(NODE_TABLES[name]))


EDGE_TABLES = {
    "spaces": BARE.replace(",", " "),
    "blanks of any kind": " 7  1 \n1\t100000\n\n100000 4 # late\n# a remark\n7 100000",
    "SNAP": "# Directed graph\n# Nodes: 4 Edges: 4\n# FromNodeId\tToNodeId\n" + BARE.replace(",", "\t"),
    "comments with a row's cells": "#Nodes\t4\n#Edges\t4\n" + BARE.replace(",", "\t"),
    "KONECT": "% sym unweighted\n% 4 4 4\n" + BARE.replace(",", " ").replace("\n", " \n"),
    "title": "Links, 2024\n\n" + EDGES,
    "title without a header": "Links\n" + BARE,
    "floats": "u,v\n7.0,1.0\n1,1e+05\n1.000000000000000000e+05,4.00\n7,1.0E5\n",
    "NetworkX": BARE.replace(",", " ").replace("\n", " {}\n"),
    "SIF": ("e.sif", "7\tpp\t1\n1\tpp\t100000\n4\n100000\tpd\t4\n7\tpp\t100000\n"),
    "gzip in a zip": ("e.zip", zipped(**{"e.txt.gz": gzip.compress(BARE.encode())})),
}


@pytest.mark.parametrize("name", EDGE_TABLES)
def test_every_edge_table_gives_the_same_graph(read, name):
    check(read(edges=EDGE_TABLES[name]))


@pytest.mark.parametrize("table", [("e.sif", "7 pp 1 4\n1 pp 4\n"), ("e.adjlist", "# x\n7 1 4\n1 4\n4\n")])
def test_lists_of_neighbours(read, table):
    check(read(edges=table), [[0, 0, 1], [1, 3, 3]])


def test_the_attributes_in_an_edge_list_of_networkx(read):
    graph = nx.DiGraph([(7, 1, {"weight": np.float64(2), "how": "by air, late"}), (1, 4, {"weight": 3}), (4, 7, {})])
    nx.write_edgelist(graph, "e.txt")
    features = read(edges=("e.txt", None), categorical=["how"]).edges.features
    np.testing.assert_array_equal(features.table, [[0, 2], [np.nan, 3], [np.nan, np.nan]])
    assert features.levels == {"how": ["by air, late"]}


@pytest.mark.parametrize("separator", [",", " "])
def test_ids_that_start_as_comments_do(read, separator):
    nodes, edges = "id,label\n#ai,a\nbob,b\n#ml,\n", "#ai,bob\nbob,#ml\n#ml,#ai\n"
    graph = read(nodes.replace(",", separator), edges.replace(",", separator))
    assert graph.edges.ends.tolist() == [[0, 1, 2], [1, 2, 0]]
    assert read(nodes, "#ai,bob\nbob,bob\n").edges.ends.tolist() == [[0, 1], [1, 1]]


@pytest.mark.parametrize("text", ["\u22123", "a\u200bb ½", "€", "日本語", "😀"])
def test_utf8_is_never_taken_for_another_encoding(read, text):
    assert read(f"id,label\n1,{text}\n2,0\n", None).target.class_names == ("0", text)


def test_the_row_after_millions_of_blank_lines_is_not_lost_silently(read):
    with pytest.raises(EphrisError, match="too long a row"):
        read("id,label\n" + "\n" * 2_000_000 + "1,a\n2,b\n3,c\n", None)


def test_a_windows_letter_late_in_a_file(read):
    graph = read(("id,label\n" + "\n" * 1_500_000 + "1,a\n2,é\n").encode("cp1252"), None)
    assert (graph.target.class_names, "Windows-1252" in graph.features.notes[0]) == (("a", "é"), True)


@pytest.mark.parametrize("first", [0, 1])
def test_rows_go_by_their_numbers_without_an_id_column(read, first):
    nodes, edges = "x,label\n0.5,é\n1.5,\n2.5,b\n3.5,é\n", pd.DataFrame(np.array(ENDS).T + first, columns=["u", "v"])
    check(graph := read(nodes, edges.to_csv(index=False)))
    assert graph.ids.tolist() == list(range(first, first + 4))
    with pytest.raises(EphrisError, match="--row_ids=0 or --row_ids=1"):
        read(nodes, "u,v\n1,2\n")
    check(read(nodes, "u,v\n1,2\n", row_ids=first), [[1 - first], [2 - first]])
    check(read("x\n0.5\n1.5\n2.5\n3.5\n", edges.to_csv(index=False), f"{first},é\n{first + 2},b\n{first + 3},é\n"))


def test_a_column_that_may_hold_the_ids_is_asked_about(read):
    with pytest.raises(EphrisError, match=r"--id='account'.*--row_ids"):
        read("account,label\n2,a\n0,b\n1,\n", "u,v\n0,1\n1,2\n")
    assert read("x,sku,label\n1,b,p\n1,a,q\n", "u,v\na,b\n").edges.ends.tolist() == [[1], [0]]


def test_a_node_table_without_a_header(read):
    with pytest.raises(EphrisError, match="--label=3"):
        read(NODES.partition("\n")[2])
    check(read(NODES.partition("\n")[2], label="3"))
    assert read("0 1\n1 1\n2 0\n", "2 1\n").target.codes.tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    "labels", ["kind,id\né,4\nb,1e+05\né,7\n", "4 é\n7 é\n100000 b\n", "é\n\nb\né\n", 'kind\né\n""\nb\né\n']
)
def test_labels_in_a_file_of_their_own(read, labels):
    check(read("7,0.5\n1,1.5\n100000,2.5\n4,3.5\n", labels=labels))


def test_a_label_file_replaces_the_column_of_its_name(read):
    graph = read(labels="id,label\n1,p\n4,q\n")
    assert (graph.features.roles["label"], graph.target.rows.tolist()) == ("left out (named like the label)", [1, 3])


@pytest.mark.parametrize("extension", ["graphml", "gml", "gexf", "graphml.gz"])
def test_a_graph_file_holds_nodes_and_edges(read, extension):
    graph = nx.DiGraph()
    graph.add_nodes_from((int(id), {"x": x} | ({"kind": kind} if kind else {})) for id, x, kind in ROWS[1:])
    graph.add_weighted_edges_from([(7, 1, 0.5), (1, 4, 2.0)])
    getattr(nx, f"write_{extension.removesuffix('.gz')}")(graph, f"g.{extension}")
    check(read_graph := read((f"g.{extension}", None), None, label="kind"), [[0, 1], [1, 3]])
    assert (read_graph.ids.tolist(), read_graph.edges.features.table.tolist()) == (
        ["7", "1", "100000", "4"],
        [[0.5], [2]],
    )
    check(read(edges=(f"g.{extension}", None)), [[0, 1], [1, 3]])


@pytest.mark.parametrize(
    ("ids", "ends"), [("3 1 2", [[1, 2], [2, 0]]), ("2 0 1", [[1, 2], [2, 0]]), ("c a b", [[0, 1], [1, 2]])]
)
def test_a_matrix_market_file(read, ids, ends):
    scipy.io.mmwrite("e.mtx", sp.coo_array(([0.5, 2], ([0, 1], [1, 2])), shape=(3, 3)))
    edges = read("id,label\n{},a\n{},b\n{},\n".format(*ids.split()), ("e.mtx", None)).edges
    assert (edges.ends.tolist(), edges.features.table.tolist()) == (ends, [[0.5], [2]])


def test_a_folder_of_parquet_parts(read, tmp_path):
    pd.read_csv(io.StringIO(NODES)).to_parquet("n[1]", partition_cols=["label"])
    (tmp_path / "n[1]" / "_SUCCESS").touch()
    graph = read(("n[1]", None))
    labels = dict(zip(graph.ids[graph.target.rows].tolist(), graph.target.classes[graph.target.codes], strict=True))
    assert (labels, graph.num_nodes) == ({7: "é", 100000: "b", 4: "é"}, 4)


@pytest.mark.parametrize(
    ("name", "content", "part"),
    [("b.xlsx", workbook(n=ROWS, other=ROWS[:2]), "n"), ("b.zip", zipped(**{"n.csv": NODES, "e.csv": EDGES}), "n.csv")],
    ids=["xlsx", "zip"],
)
def test_one_of_several_tables_in_a_file_is_asked_for(read, name, content, part):
    with pytest.raises(EphrisError, match=f"name one, as in {name}/{part}$"):
        read((name, content))
    check(read((f"{name}/{part}", None)))


@pytest.mark.parametrize(
    ("role", "table", "message"),
    [
        ("nodes", ("g.json", "{}"), "is JSON; .*networkx.write_graphml"),
        ("nodes", ("g.tar.gz", gzip.compress(b"x")), "an archive .* unpack it first"),
        ("nodes", "_id,label,_start,_end\n1,a,,\n,,1,1\n", "APOC export .*graphml"),
        ("nodes", ("g.graphml", "<graphml"), "cannot read g.graphml as GraphML"),
        ("nodes", ("n.xlsx", zipped(a="b")), "cannot read n.xlsx as an Excel workbook"),
        ("edges", "SUID,interaction,name\n1,pp,7 (pp) 1\n", "Cytoscape edge table.*SIF or GraphML"),
        ("edges", ("e.mtx", "%%MatrixMarket matrix coordinate real general\n9 9 1\n1 2 1\n"), "matrix of 9 nodes"),
        ("edges", "# c\n7 1\n1 4\n4 7\n4 1 7\n", "line 5 of .* more cells.*adjlist"),
        ("edges", "Title\n\n" + EDGES + "# c\n4,\n", "line 9 of .* empty end"),
        ("edges", "Title\n\n" + EDGES + "4\n", "line 8 of .* fewer cells"),
        ("labels", "a\nb\n", "2 labels and no ids, but nodes.csv has 4 rows"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else value[0],
)
def test_what_cannot_be_read_is_named(read, role, table, message):
    with pytest.raises(EphrisError, match=message):
        read(**{role: table})


@pytest.mark.parametrize(
    ("module", "name", "extra"), [("openpyxl", "n.xlsx", "excel"), ("networkx", "g.gml", "graphs")]
)
def test_a_missing_library_names_its_extra(read, monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(EphrisError, match=rf"pip install 'ephris_jax\[{extra}\]'"):
        read((name, "x"))


PACKERS = {
    "zip": lambda size: ("n.zip", zipped(**{"n.csv": NODES + "\n" * size})),
    "xlsx, long texts": lambda size: (
        "n.xlsx",
        workbook(n=[*ROWS, *([row, None, "b", "x" * 10_000] for row in range(10, 10 + size // 10_000))]),
    ),
    "xlsx, a far cell": lambda size: ("n.xlsx", workbook(n=[*ROWS, *[[]] * (size // 800), [*[None] * 99, " "]])),
}


@pytest.mark.parametrize("name", PACKERS)
def test_the_limit_on_unpacked_size(read, monkeypatch, name):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 1_000_000)
    monkeypatch.setattr(limits, "MAX_PACKING_RATIO", 20)
    assert read(PACKERS[name](900_000)).edges.ends.tolist() == ENDS
    with pytest.raises(EphrisError, match=r"unpacks to over 1\.0 MB"):
        read(PACKERS[name](1_100_000))


def test_konects_first_line_says_which_columns_are_ends_and_whether_they_share_nodes(read):
    nodes, rows = "id,label\n1,a\n2,b\n3,\n", "% 3 3 3\n1 2 3 1\n2 3 1 2\n3 1 2 3\n"
    assert read(nodes, "% sym positive\n" + rows).edges.ends.tolist() == [[0, 1, 2], [1, 2, 0]]
    with pytest.raises(EphrisError, match="--other_kind='2'"):
        read(nodes, "% bip positive\n" + rows)
    assert read(nodes, "% bip positive\n" + rows, other_kind="2").num_nodes == 6


@pytest.mark.parametrize(("first", "is_asked"), [("20 19", True), ("19 19", True), ("20 18", False), ("5 19", False)])
def test_a_first_line_that_may_count_the_nodes_and_edges_is_asked_about(read, first, is_asked):
    nodes = "id,label\n" + "".join(f"{node},{node % 2}\n" for node in range(20))
    edges = first + "\n" + "".join(f"{node} {node + 1}\n" for node in range(19))
    if is_asked:
        with pytest.raises(EphrisError, match="may count its nodes and edges"):
            read(nodes, edges)
    assert read(nodes, edges, edge_header=is_asked or None).edges.ends.shape == (2, 20 - is_asked)


def test_a_label_files_index_is_asked_about_where_ids_and_rows_disagree(read):
    labels, in_order, shuffled = ",label\n0,a\n1,b\n2,\n", "id,x\n0,5\n1,6\n2,7\n", "id,x\n2,5\n0,6\n1,7\n"
    assert read(in_order, None, labels).target.rows.tolist() == [0, 1]
    with pytest.raises(EphrisError, match="may hold ids, or only number the rows"):
        read(shuffled, None, labels)
    assert read(shuffled, None, "id" + labels).target.rows.tolist() == [1, 2]


@pytest.mark.parametrize("mark", ["\\N", "-999", "-9999.0"])
def test_the_flag_that_a_message_suggests_can_be_pasted(read, mark):
    nodes = f"id,label\n1,a\n2,b\n3,{mark}\n"
    with pytest.raises(EphrisError, match="may mean no label") as caught:
        read(nodes, None)
    [flag] = shlex.split(str(caught.value).partition("pass ")[2].partition(" to predict")[0])
    assert read(nodes, None, unlabelled=[flag.removeprefix("--unlabelled=")]).target.rows.tolist() == [0, 1]
