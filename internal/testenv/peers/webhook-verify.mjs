// Usage: webhook-verify.mjs SECRET HEADERS_AS_JSON BODY
// Checks a webhook with the Standard Webhooks library, and prints its type.
import { Webhook } from "standardwebhooks";

const [secret, headers, body] = process.argv.slice(2);
console.log(new Webhook(secret).verify(body, JSON.parse(headers)).type);
