// With a validator, Swagger UI would send the schema's address to an outside host.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", validatorUrl: null });
