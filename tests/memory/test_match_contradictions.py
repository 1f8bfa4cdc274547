"""Rows that agree in most columns stay apart if a name or a value shows two things."""

import io

import pytest

from beliefkit import Store, combine
from tests.memory.test_combine_identity import combine_texts, generate_people, list_entities

DISTINCT_ROWS = {
    "orders": "order_id,customer,amount / 1001,Acme Ltd,120.00 / 1002,Acme Ltd,120.00 / 1003,Birch,75.50",
    "articles": "sku,name,price / TS-RED-S,Classic Tee,12 / TS-RED-M,Classic Tee,12 / HD-L,Zip Hoodie,40",
    "sizes": "name,size,color,price / Classic Tee,S,Red,12 / Classic Tee,M,Red,12 / Zip Hoodie,L,Black,40",
    "readings": "station,date,temp / Leeds,2025-01-01,4.5 / Leeds,2025-01-02,4.5 / York,2025-01-01,3.9",
    "branches": "name,address,city,phone / Costa Coffee,12 High Street,Leeds,0113 496 0001 / "
    "Costa Coffee,80 Park Row,Leeds,0113 496 0777 / Pret,1 Station Road,Hull,01482 496555",
    "generations": "name,dob,address / John Smith,1950-03-02,4 Elm Rd / John Smith,1981-11-23,4 Elm Rd",
    "spouses": "first_name,last_name,email,address / John,Smith,john@example.org,4 Elm Rd / "
    "Joan,Smith,joan@example.org,4 Elm Rd",
    "surnames": "first_name,last_name,company,phone / John,Smith,Acme,555-0101 / John,Baker,Acme,555-0101",
    "colleagues": "name,company,address,phone / John Smith,Acme,4 Elm Rd,555-0101 / "
    "Mary Baker,Acme,4 Elm Rd,555-0101",
    "years": "company,year,revenue,country / Acme Ltd,2023,100,UK / Acme Ltd,2024,104,UK",
    "units": "name,street,unit / Mill Court,3 Mill Road,1A / Mill Court,3 Mill Road,2B",
    "order lines": "order_id,customer,product,price / 1001,Acme,Hex bolt,0.12 / 1001,Acme,Wing nut,0.12",
    "salutations": "name,address,phone / Mr Li Wei,9 Fir Ct,555-0999 / Mrs Li Wei,9 Fir Ct,555-0999",
    "letters": "name,city,phone / Building A,Leeds,555-0101 / Building B,Leeds,555-0101",
    "directions": "name,city,phone / North Hospital,York,555-0101 / South Hospital,York,555-0101",
}


@pytest.mark.parametrize("text", DISTINCT_ROWS.values(), ids=DISTINCT_ROWS)
def test_distinct_rows_are_listed_and_not_merged(text):
    result = combine_texts(text, match=True)
    assert len(result.table) == text.count(" / ")
    assert result.pairs


def test_item_keys_of_one_table_are_not_merged():
    assert len(combine_texts(DISTINCT_ROWS["orders"], on="order_id", match=True).table) == 3
    assert len(combine_texts(DISTINCT_ROWS["years"], on=["company", "year"], match=True).table) == 2


@pytest.mark.parametrize(
    "text",
    [
        "customer_no,name,email / C1,Ann Lee,ann@example.com / C2,Ann Lee,ann@example.com",
        "name,created,email / Ann Lee,2019-05-06,ann@example.com / Ann Lee,2024-11-20,ann@example.com",
        "name,title,email / Ann Lee,Sales Manager,ann@example.com / Ann Lee,Account Manager,ann@example.com",
        "first_name,last_name,email / Ann,Lee,ann77@example.com / Ann,Baker,ann77@example.com",
        "name,website / Dell,dell.com / Dell Technologies,https://www.dell.com/",
        "name,phone / Royal Infirmary,0113 496 0001 / Leeds Royal Infirmary,0113 496 0001",
    ],
)
def test_duplicates_merge_despite_incidental_differences(text):
    assert len(combine_texts(text, match=True).table) == 1


def test_similar_countries_are_not_merged():
    shared = "name,region / France,Europe / Peru,America"
    first = f"{shared} / Sudan,Africa / Niger,Africa / Iran,Asia"
    second = f"{shared} / South Sudan,Africa / Nigeria,Africa / Iraq,Asia"
    assert len(combine_texts(first, second, on="name", match=True).table) == 8


def test_many_subsidiaries_are_not_taken_for_noise():
    parents = [
        {"name": f"{row['first_name']} {row['surname']}", "city": row["city"]}
        for row in generate_people(60, 1)
    ]
    subsidiaries = [row | {"name": f"{row['name']} Canada"} for row in parents[:20]]
    assert len(combine([parents, subsidiaries + parents[20:]], match=True).table) == 80


def test_row_without_name_does_not_join_two_entities():
    neighbours = "address,postcode,phone / 8 Mill Rd,LS4 3AB,555-0101 / Rose Cottage,LS4 3AB,555-0101"
    assert list_entities(combine_texts(f"{neighbours} / ,LS4 3AB,555-0101", match=True)) == ["E1", "E2", "E3"]


def test_template_text_does_not_match_entities_of_one_source():
    names = ("Acme", "Birch", "Coral")
    with Store(":memory:") as store:
        for name in names:
            store.write(
                name, "Owner", f"{name} <script>window.ran=1</script><img src=x onerror=ran=1>", "crm"
            )
            store.write(f"{name.upper()} Ltd.", "account_owner", name, "sales")
        assert {(match.a, match.b) for match in store.match()} == {(n, f"{n.upper()} Ltd.") for n in names}


def test_store_merges_duplicate_customers_and_not_orders_with_equal_values():
    customers = "customer_no,name,email / C1,Ann Lee,ann@example.com / C2,Ann Lee,ann@example.com"
    orders = "order_id,item,sent_to / 1001,Brass hinge set,4 Elm Rd / 1002,Brass hinge set,4 Elm Rd"
    with Store(":memory:") as store:
        for text, heading in ((customers, "customer_no"), (orders, "order_id")):
            store.import_claims(io.StringIO(text.replace(" / ", "\n")), entity_column=heading, source="shop")
        merged_by_pair = {(match.a, match.b): match.merged for match in store.match(apply=True)}
    assert merged_by_pair == {("C1", "C2"): True, ("1001", "1002"): False}
