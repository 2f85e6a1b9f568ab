// Uses the client that was generated from openapi.json. The compiler checks each call's types.
import { ok } from "@oazapfts/runtime";
import * as api from "./client.js";

declare const process: { argv: string[] };
const [url, authorization, app] = process.argv.slice(2);
api.defaults.baseUrl = url;
api.defaults.headers = { authorization };

const config = { ntype: "label", text: "Hello" };
const session = { takebackSession: "generated" };
const { id } = await ok(api.createComponent({ app, parentId: "root", config }, session));
const properties = { text: "Hi" };
await ok(api.apply({ app, ops: [{ tool: "set_instance_properties", args: { id, properties } }] }, session));
const read = await ok(api.getInstanceProperties({ app, id, properties: ["text"] }));
const undone = await ok(api.undo({ app }, session));
const refused = await api.undo({ app });
console.log(JSON.stringify([read.properties, undone.undone, refused.status, refused.data]));
