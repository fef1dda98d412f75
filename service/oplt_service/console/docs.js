// Shows the OpenAPI schema with Swagger UI. Its calls go where this page came from, prefix and all.

const spec = await (await fetch("openapi.json")).json();
spec.servers = [{ url: new URL(".", location.href).href.replace(/\/$/, "") }];
SwaggerUIBundle({ spec, dom_id: "#api", deepLinking: true, defaultModelsExpandDepth: 0, validatorUrl: null });
