"""The policies in docs/examples/."""

from pathlib import Path

NAMES = ["retail", "airline", "deploy", "untrusted-input"]
ORDER = {
    "order_id": "#1",
    "user_id": "ann",
    "status": "pending",
    "items": [{"item_id": "red", "product_id": "mug", "price": 10.1}],
    "payment_history": [
        {"transaction_type": "payment", "amount": 10.1, "payment_method_id": "paypal_1"}
    ],
}


def path(name):
    return Path(__file__).parents[2] / "docs/examples" / name / "spec.toml"
