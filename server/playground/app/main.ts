/**
 * Starts the playground in the page.
 * @module
 */

document.body.append("CogniKit playground");
