"""A shop that several agents have worked on: the scene of the screenshot in the docs."""


def _card(key, title, price):
    items = [
        {"id": f"{key}-price", "ntype": "label", "text": price},
        {"id": f"{key}-buy", "ntype": "button", "text": "Add to cart"},
    ]
    return {"id": key, "ntype": "panel", "title": title, "items": items}


SHOP = {
    "id": "root",
    "ntype": "viewport",
    "items": [
        {
            "id": "header",
            "ntype": "toolbar",
            "items": [
                {"id": "logo", "ntype": "label", "text": "Corner Shop"},
                {"id": "search", "ntype": "textfield", "labelText": "Search"},
            ],
        },
        {"id": "catalog", "ntype": "container", "items": [_card("kettle", "Kettle", "€39")]},
        {
            "id": "cart",
            "ntype": "panel",
            "title": "Your cart",
            "items": [{"id": "checkout", "ntype": "button", "text": "Checkout", "ui": "ghost"}],
        },
    ],
}


def tell(client):
    """Returns the saved transaction."""
    client.create_app("shop", SHOP)
    client.create_app("preview")
    planner = client.writer("shop", "planner", "s1")
    with planner.transaction("Add a sale banner") as banner:
        items = [
            {"id": "offer", "ntype": "label", "text": "20% off until Sunday"},
            {"id": "dismiss", "ntype": "button", "text": "Dismiss"},
        ]
        planner.create_component("root", {"id": "banner", "ntype": "container", "items": items}, 1)
        planner.set_instance_properties("offer", {"cls": ["loud"]})
    stocker = client.writer("shop", "stocker", "s7")
    stocker.create_component("catalog", _card("teapot", "Teapot", "€24"))
    stocker.move_component("teapot", "catalog", 0)
    stocker.undo()
    stylist = client.writer("shop", "stylist", "s3")
    with stylist.transaction("Make checkout stand out"):
        stylist.set_instance_properties("checkout", {"text": "Pay now", "ui": "primary"})
        stylist.set_instance_properties("checkout", {"style": {"marginTop": "12px"}})
    stylist.begin_transaction("Rename the cart")
    stylist.set_instance_properties("cart", {"title": "Basket"})
    return planner.save_transaction(banner.tx_id)
