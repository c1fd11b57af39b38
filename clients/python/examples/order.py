"""An order: take the payment, have a person approve it, then ship. If it cannot ship, the payment is refunded.

quittance serve &
python order.py &
python -c 'import order; order.place("order-1", "teapot")'
quittance questions
"""

import quittance

app = quittance.App()


@app.function
def charge(item):
    print("charged for", item, flush=True)
    return {"payment": quittance.current_job().task_id}


@app.function(idempotent=True)
def refund(payment):
    print("refunded", payment["payment"], flush=True)


@app.function
def ship(item):
    print("shipped", item, flush=True)
    return f"{item} is on its way"


@app.workflow
async def order(flow: quittance.Flow, item):
    await flow.step("charge", charge, item, undo=refund)
    await flow.sleep("cool-off", 1)
    if await flow.ask("approve", f"Ship the {item}?", options=["yes", "no"]) == "no":
        raise quittance.Failed("the order was declined")
    return await flow.step("ship", ship, item)


def place(order_id, item):
    with quittance.Client() as client:
        client.workflows.start(order, item, workflow_id=order_id)


if __name__ == "__main__":
    app.run()
