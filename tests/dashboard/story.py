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


def every_page(client, saved):
    """Carries the story on, and returns the address of each kind of page."""
    client.writer("shop", "planner", "s1").release_locks()
    editor = client.writer("shop", "editor", "s2")
    editor.create_checkpoint("before-sale")
    editor.set_instance_properties("offer", {"text": "25% off until Sunday"})
    editor.create_component("banner", {"id": "terms", "ntype": "label", "text": "In stock only"})
    editor.release_locks()
    job = editor.submit_replay(saved.archive_id)
    banner, archive = saved.source_tx_id, f"/archives/{saved.archive_id}"
    return {
        "apps": "/",
        "tree": "/apps/shop?select=checkout",
        "search": "/apps/shop?q=add",
        "component": "/apps/shop/components/checkout",
        "timeline": "/apps/shop/timeline",
        "point": "/apps/shop/timeline?at=before-sale&select=offer",
        "restore": "/apps/shop/restore?at=before-sale&force=1",
        "history": "/apps/shop/history",
        "filtered-history": "/apps/shop/history?agent=editor",
        "transaction": f"/apps/shop/transactions/{banner}",
        "refused-revert": f"/apps/shop/revert/{banner}",
        "forced-revert": f"/apps/shop/revert/{banner}?force=1",
        "take-back": "/apps/shop/take-back?agent=editor",
        "save": f"/apps/shop/save?tx={banner}",
        "writers": "/apps/shop/writers",
        "writer": "/apps/shop/writers/stylist/s3",
        "archives": "/archives",
        "archive": archive,
        "replay": f"{archive}/replay?app=preview",
        "jobs": "/jobs",
        "job": f"/jobs/{job.job_id}",
        "queues": "/rq/",
    }
