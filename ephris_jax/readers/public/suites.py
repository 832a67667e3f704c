"""The graphs of the paper's benchmarks: their published counts, and where each comes from."""

from typing import NamedTuple

from ephris_jax.readers.public.libraries import Source, dhg, good, heterophilous, ogb, pyg


class Listed(NamedTuple):
    size: tuple[int, int, int]  # nodes, columns, classes
    degree: float | None  # the mean, without directions, loops or repeats
    source: Source | str  # text says why there is none


PINNED = "the catalogue has it"
_RAW_COLUMNS = "the paper reads its raw columns, and PyG has only 128 components of them"
_EMBEDDED = "no library loads its text embeddings"
_ALLSET = "no library loads AllSet's version of it"

# Table 7 of the paper.
_PAPER = {
    "actor": Listed((7600, 932, 5), 7.02, PINNED),
    "amazon_computer": Listed((13_752, 767, 10), 35.76, pyg("Amazon", "computers")),
    "amazon_photo": Listed((7650, 745, 8), 31.13, pyg("Amazon", "photo")),
    "amazon_ratings": Listed((24_492, 300, 5), 7.60, pyg("HeterophilousGraphDataset", "amazon_ratings")),
    "amherst41": Listed((2235, 1193, 2), 81.39, pyg("LINKXDataset", "amherst41")),
    "artnet-exp": Listed((50_405, 75, 2), 11.12, pyg("GraphLandDataset", "artnet-exp", "RH")),
    "blogcatalog": Listed((5196, 8189, 6), 66.11, pyg("AttributedGraphDataset", "blogcatalog")),
    "chameleon_filtered": Listed((890, 2325, 5), 19.90, heterophilous("chameleon_filtered")),
    "citation_citeseer": Listed((4230, 602, 6), 2.52, pyg("CitationFull", "citeseer")),
    "citeseer": Listed((3327, 3703, 6), 2.74, pyg("Planetoid", "citeseer")),
    "city-reviews": Listed((148_801, 204, 2), 15.66, pyg("GraphLandDataset", "city-reviews", "RH")),
    "coauthor_cs": Listed((18_333, 6805, 15), 8.93, pyg("Coauthor", "cs")),
    "coauthor_physics": Listed((34_493, 8415, 5), 14.38, pyg("Coauthor", "physics")),
    "cora": Listed((2708, 1433, 7), 3.90, PINNED),
    "cora_ml": Listed((2995, 2879, 7), 5.45, pyg("CitationFull", "cora_ml")),
    "cornell": Listed((183, 1703, 5), 3.03, heterophilous("cornell")),
    "cornell5": Listed((18_660, 4735, 2), 84.76, pyg("LINKXDataset", "cornell5")),
    "dblp": Listed((17_716, 1639, 4), 5.97, pyg("CitationFull", "dblp")),
    "deezer": Listed((28_281, 128, 2), 6.56, pyg("DeezerEurope")),
    "elliptic_bitcoin": Listed((203_769, 165, 2), 2.30, pyg("EllipticBitcoinDataset", unknown_class=2)),
    "facebook_large": Listed((22_470, 4714, 4), 15.20, _RAW_COLUMNS),
    "flickr": Listed((89_250, 500, 7), 10.08, pyg("Flickr")),
    "full_cora": Listed((19_793, 8710, 70), 6.41, pyg("CitationFull", "cora")),
    "genius": Listed((421_961, 12, 2), 4.37, pyg("LINKXDataset", "genius")),
    "johnshopkins55": Listed((5180, 2406, 2), 72.04, pyg("LINKXDataset", "johnshopkins55")),
    "la": Listed((240_587, 37, 10), 2.84, pyg("CityNetwork", "la")),
    "lastfm_asia": Listed((7624, 7842, 18), 7.29, _RAW_COLUMNS),
    "london": Listed((568_795, 37, 10), 2.66, pyg("CityNetwork", "london")),
    "ogbn_arxiv": Listed((169_343, 128, 40), 13.67, ogb("ogbn-arxiv")),
    "paris": Listed((114_127, 37, 10), 3.20, pyg("CityNetwork", "paris")),
    "penn94": Listed((41_554, 4814, 2), 65.56, pyg("LINKXDataset", "penn94")),
    "pubmed": Listed((19_717, 500, 3), 4.50, pyg("Planetoid", "pubmed")),
    "reed98": Listed((962, 745, 2), 39.11, PINNED),
    "shanghai": Listed((183_917, 37, 10), 2.85, pyg("CityNetwork", "shanghai")),
    "squirrel_filtered": Listed((2223, 2089, 5), 42.28, PINNED),
    "tag_bookchild": Listed((76_875, 3072, 24), 30.24, _EMBEDDED),
    "tag_bookhis": Listed((41_551, 3072, 12), 12.11, _EMBEDDED),
    "tag_citeseer": Listed((3186, 3072, 6), 2.65, _EMBEDDED),
    "tag_cora": Listed((2708, 3072, 7), 3.90, _EMBEDDED),
    "tag_cornell": Listed((191, 3072, 5), 2.87, _EMBEDDED),
    "tag_pubmed": Listed((19_717, 3072, 3), 4.50, _EMBEDDED),
    "tag_sportsfit": Listed((173_055, 3072, 13), 17.45, _EMBEDDED),
    "tag_texas": Listed((187, 3072, 4), 2.99, _EMBEDDED),
    "tag_washington": Listed((229, 3072, 5), 3.19, _EMBEDDED),
    "tag_wikics": Listed((11_701, 3072, 10), 36.85, _EMBEDDED),
    "tag_wisconsin": Listed((265, 3072, 5), 3.46, _EMBEDDED),
    "texas": Listed((183, 1703, 5), 3.05, PINNED),  # the paper counts four classes; our fifth has one node
    "tolokers-2": Listed((11_758, 19, 2), 88.28, pyg("GraphLandDataset", "tolokers-2", "RH")),
    "wiki": Listed((2405, 4973, 17), 9.64, pyg("AttributedGraphDataset", "wiki")),
    "wiki_cs": Listed((11_701, 300, 10), 36.85, pyg("WikiCS", is_undirected=True)),
    # Inferred: the table's alphabet puts the third WebKB graph here.
    "wisconsin": Listed((251, 1703, 5), None, heterophilous("wisconsin")),
}

_HYPERGRAPHS = {
    "cocitation_cora": Listed((2708, 1433, 7), None, dhg("CocitationCora")),
    "cocitation_citeseer": Listed((3312, 3703, 6), None, dhg("CocitationCiteseer")),
    "cocitation_pubmed": Listed((19_717, 500, 3), None, dhg("CocitationPubmed")),
    "coauthorship_cora": Listed((2708, 1433, 7), None, PINNED),
    "coauthorship_dblp": Listed((41_302, 1425, 6), None, dhg("CoauthorshipDBLP")),
    "20news": Listed((16_242, 100, 4), None, dhg("News20")),
    "zoo": Listed((101, 16, 7), None, _ALLSET),
    "mushroom": Listed((8124, 22, 2), None, _ALLSET),
    "ntu2012": Listed((2012, 100, 67), None, _ALLSET),
    "modelnet40": Listed((12_311, 100, 40), None, _ALLSET),
}

_GOOD = {
    f"good_{graph.lower()}_{domain}_{shift}": Listed(size, None, good(graph, domain, shift))
    for graph, size, domains in (
        ("Cora", (19_793, 8710, 70), ("word", "degree")),
        ("Arxiv", (169_343, 128, 40), ("time", "degree")),
        ("WebKB", (617, 1703, 5), ("university",)),
        ("Twitch", (34_120, 128, 2), ("language",)),
    )
    for domain in domains
    for shift in ("no_shift", "covariate", "concept")
}

SUITES = {"paper": _PAPER, "hypergraphs": _HYPERGRAPHS, "good": _GOOD}
LISTED = _PAPER | _HYPERGRAPHS | _GOOD | {"airports_usa": Listed((1190, 1190, 4), 22.86, pyg("Airports", "usa"))}
