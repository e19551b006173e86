const docs = document.getElementById("docs");
// Without validatorUrl: null, Swagger UI would send the schema's address to its makers.
SwaggerUIBundle({
  domNode: docs,
  url: docs.dataset.schema,
  validatorUrl: null,
  deepLinking: true,
  docExpansion: "none",
  tagsSorter: "alpha",
  defaultModelsExpandDepth: -1,
});
